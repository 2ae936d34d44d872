"""A single Apache Kafka broker on loopback, run from its Maven Central jars."""

import asyncio
import base64
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
from aiokafka import TopicPartition

from mixable.config import Config
from mixable.transports.contract import TransportError
from mixable.transports.kafka.cluster import Cluster
from mixable.transports.kafka.producer import Producer
from mixable.transports.settings import RuntimeSettings

VERSION = "4.4.0"
_ARTIFACTS = [
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.logging.log4j", "log4j-api", "2.26.1"),
    ("org.apache.logging.log4j", "log4j-core", "2.26.1"),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.26.1"),
]
_START_SECONDS = 120
_STOP_SECONDS = 30
_SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    # Without these three the internal topics wait for ever for more brokers.
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "offsets.topic.num.partitions": "2",
    "transaction.state.log.num.partitions": "2",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "log.cleaner.dedupe.buffer.size": "16777216",
    # A killed broker may register again once its old session has run out.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
    # Well over that session. A transaction that is aborted before it has run out can lose its
    # markers, and then stays open for ever.
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "8000",
}


def jar_directory() -> Path:
    return platformdirs.user_cache_path("mixable") / f"kafka-{VERSION}"


def missing_tool() -> str | None:
    """What has to be installed before a broker can run, if anything."""
    if not shutil.which("java"):
        return "Kafka needs Java 17 or later: install it (apt install default-jre-headless)"
    if not jar_directory().exists() and not shutil.which("mvn"):
        return (
            "Maven is needed once, to fetch Kafka: install it (apt install maven, or brew install "
            f"maven), or copy the libs directory of a Kafka {VERSION} release to {jar_directory()}"
        )
    return None


def fetch_jars() -> None:
    jars = jar_directory()
    jars.parent.mkdir(parents=True, exist_ok=True)
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, artifact, version in _ARTIFACTS
    )
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        Path(scratch, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>mixable</groupId>"
            "<artifactId>broker</artifactId><version>1</version><packaging>pom</packaging>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        maven = [shutil.which("mvn") or "mvn", "-B", "-q", "dependency:copy-dependencies"]
        options = ["-DoutputDirectory=libs", "-DincludeScope=runtime"]
        _run([*maven, *options], Path(scratch), "Maven could not fetch Kafka")
        # Moved in whole, so that an interrupted download is never taken for a finished one.
        partial = Path(scratch, "flat")
        partial.mkdir()
        for jar in Path(scratch, "libs").rglob("*.jar"):
            jar.rename(partial / jar.name)
        if not jars.exists():
            partial.rename(jars)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Broker:
    """`listeners` maps further security protocols to ports; `settings` are the broker's own."""

    def __init__(
        self,
        directory: Path,
        port: int,
        *,
        listeners: Mapping[str, int] | None = None,
        settings: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
        java_options: Sequence[str] = (),
    ) -> None:
        self.directory = directory.resolve()
        self.port = port
        self.url = f"kafka://127.0.0.1:{port}"
        self.log = self.directory / "broker.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.ports = {"PLAINTEXT": port, **(listeners or {})}
        self._settings = settings or {}
        self._format_options = format_options
        self._java_options = java_options

    def start(self) -> None:
        """Start on new or existing data, and return once a transaction has committed."""
        if problem := missing_tool():
            raise TransportError(problem)
        try:
            socket.create_server(("127.0.0.1", self.port)).close()
        except OSError as error:
            raise TransportError(f"cannot listen on port {self.port}: {error.strerror}") from None
        try:
            if not jar_directory().exists():
                fetch_jars()
            self._launch()
        except OSError as error:
            raise TransportError(f"{error.filename}: {error.strerror}") from None
        try:
            self._wait_until_started()
            # In a thread, so that the caller may have an event loop of its own.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, self._commit_once()).result()
        except BaseException:
            self.stop(kill=True)
            raise

    def stop(self, *, kill: bool = False) -> None:
        if self.process is None:
            return
        try:
            if not kill:
                self.process.terminate()
                self.process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.process.kill()
            self.process.wait()
            self.process = None

    def last_words(self) -> str:
        """The errors at the end of the broker's log, or else its last line."""
        lines = self.log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if "ERROR" in line or "Exception" in line]
        return "\n".join(errors[-3:] or lines[-1:])

    def _launch(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / "server.properties").write_text(self._properties())
        jars = str(jar_directory() / "*")
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", *self._java_options, "-cp", jars]
        if not (self.directory / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}"]
            options = ["--config=server.properties", *self._format_options]
            _run([*java, *tool, *options], self.directory, "Kafka (Java 17 or later) did not run")
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*java, "-Dlog4j2.level=INFO", "kafka.Kafka", "server.properties"],
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _properties(self) -> str:
        public = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        controller = f"127.0.0.1:{free_port()}"
        protocols = "".join(f"{name}:{name}," for name in self.ports)
        settings = {
            **_SINGLE_NODE,
            "log.dirs": "data",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": public,
            "listener.security.protocol.map": f"{protocols}CONTROLLER:PLAINTEXT",
            **self._settings,
        }
        return "".join(f"{key}={value}\n" for key, value in settings.items())

    def _wait_until_started(self) -> None:
        assert self.process is not None
        deadline = time.monotonic() + _START_SECONDS
        while b"Kafka Server started" not in self.log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise TransportError(f"Kafka did not start: {self.last_words()}")
            time.sleep(0.1)

    async def _commit_once(self) -> None:
        """The first transaction has to wait while the broker makes or loads its own topics."""
        runtime = RuntimeSettings(timeout=_START_SECONDS)
        cluster = Cluster(Config(name="mixable-broker", transport=self.url, runtime=runtime))
        producer = Producer(cluster, cluster.name)
        try:
            await producer.start()
            await producer.commit({}, {TopicPartition("__transaction_state", 0): (0, "")})
        finally:
            await producer.close()


def _run(command: Sequence[str], directory: Path, failure: str) -> None:
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise TransportError(f"{failure}: {(done.stdout + done.stderr).strip()[:600]}")
