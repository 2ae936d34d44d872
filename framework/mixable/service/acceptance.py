"""Keeps out series and experts that the configuration does not name, before they cost memory."""

import fnmatch
import re
from collections.abc import Sequence

from mixable.errors import BadRecord
from mixable.transports.settings import AcceptSettings
lazy from mixable.rounds.messages import Message


class Acceptance:
    def __init__(self, settings: AcceptSettings) -> None:
        self._series, self._experts = _matcher(settings.series), _matcher(settings.experts)

    def refusal(self, message: Message) -> BadRecord | None:
        if not self._series.match(message.series):
            return BadRecord("not-accepted", f"series {message.series!r} is not in accept.series")
        expert = message.expert
        if expert is not None and not self._experts.match(expert):
            return BadRecord("not-accepted", f"expert {expert!r} is not in accept.experts")
        return None


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    """With no patterns, it matches every name."""
    return re.compile("|".join(map(fnmatch.translate, patterns)))
