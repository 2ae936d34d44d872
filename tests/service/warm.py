"""Imported by the process that the tests' workers are forked from."""

from mixable.rounds.partition import Partition
from mixable.rounds.settings import RoundSettings
from tests.service import faulty  # noqa: F401

Partition("square", "auto", RoundSettings(), "UTC").prepare()
