"""Names, figures and tables as people read them."""

from collections.abc import Sequence

NOTHING = "-"


def printable(text: str) -> str:
    """Users' names must not move the cursor, colour the terminal or turn the text around."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def figure(value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or NOTHING
    if isinstance(value, int) or value == 0:
        return f"{int(value):,}"
    if abs(value) >= 1e7:
        return f"{value:.2e}"
    return f"{value:,.{0 if abs(value) >= 1e4 else 1}f}" if abs(value) >= 100 else f"{value:#.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The lines of a table whose first `left` columns are text. An empty row is an empty line."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*filter(None, cells), strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[place]) if place < left else cell.rjust(widths[place])
            for place, cell in enumerate(row)
        ).rstrip()
        for row in cells
    ]
