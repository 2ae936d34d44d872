"""`mixable broker`."""

import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click

lazy from mixable.transports.contract import TransportError
lazy from mixable.transports.kafka.broker import VERSION, Broker, jar_directory


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the topics in this directory. Otherwise they go when the broker stops.",
)
def broker(port: int, data: Path | None) -> None:
    """Run Apache Kafka on this machine, for trying things out.

    It needs Java 17 or later, and the first time Maven too. It listens on loopback only.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="mixable-kafka-"))
        kafka = Broker(data or Path(scratch), port)
        stack.callback(kafka.stop)
        step = "Starting" if jar_directory().exists() else "Fetching and starting"
        click.echo(f"{step} Kafka {VERSION}...", err=True)
        kafka.start()
        click.echo(f'transport = "{kafka.url}"')
        click.echo("Kafka is ready. Ctrl-C stops it.", err=True)
        assert kafka.process is not None
        kafka.process.wait()
        raise TransportError(f"Kafka stopped: {kafka.last_words()}")
