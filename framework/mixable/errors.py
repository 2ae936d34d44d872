"""The errors a user can cause. Each message names the cause and the place."""


class MixableError(Exception):
    """Something the user can put right. The command line prints it with no traceback."""


class ConfigError(MixableError, ValueError):
    """A setting is unknown, malformed, or cannot work with another."""


class InputError(MixableError, ValueError):
    """A forecast, an outcome or a table cannot be used."""


class StateError(MixableError):
    """Saved state is damaged, or belongs to another version or configuration."""


class BadRecord(InputError):
    """A record that cannot be used, with a short `reason` code for `.rejected` and metrics."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
