"""Logs are an event name plus fields. They pass through `logging`, to standard error."""

import logging
import sys

import structlog
from structlog.processors import CallsiteParameter, CallsiteParameterAdder
from structlog.stdlib import BoundLogger, ProcessorFormatter

log: BoundLogger = structlog.wrap_logger(
    logging.getLogger("mixable"),
    processors=[structlog.stdlib.filter_by_level, ProcessorFormatter.wrap_for_formatter],
    wrapper_class=BoundLogger,
)


def configure_logging(level: str = "info") -> None:
    """For a command: readable lines on a terminal, and JSON anywhere else."""
    rendering: list[structlog.typing.Processor]
    if sys.stderr.isatty():
        plain = structlog.dev.plain_traceback
        rendering = [structlog.dev.ConsoleRenderer(exception_formatter=plain)]
    else:
        rendering = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        ProcessorFormatter(
            processors=[
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                CallsiteParameterAdder([CallsiteParameter.PROCESS]),
                ProcessorFormatter.remove_processors_meta,
                *rendering,
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("mixable").setLevel(level.upper())
    # aiokafka reports every retry as an error, ten times a second in an outage.
    logging.getLogger("aiokafka").setLevel("INFO" if level == "debug" else "CRITICAL")
