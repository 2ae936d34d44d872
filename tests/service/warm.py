"""Imported by the process that the tests' workers are forked from, so that each need not."""

import gc

import mixable.cli.main
import mixable.service.monitoring.server
import mixable.service.processes
import mixable.sources.live  # noqa: F401
from mixable.rounds.partition import Partition
from mixable.rounds.settings import RoundSettings
from tests.service import faulty  # noqa: F401

for aggregator in ("auto", "ml-poly"):
    Partition("square", aggregator, RoundSettings(), "UTC").prepare()
gc.freeze()
