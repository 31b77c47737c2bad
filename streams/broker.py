"""Local brokers: librdkafka's in-memory cluster, and one node of Apache Kafka. Both listen on loopback only."""

import ctypes
import hashlib
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Self

from confluent_kafka import cimpl

from schemas.errors import UserError
from schemas.settings import user_folder
from schemas.writing import write_whole

HOST = "127.0.0.1"
START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 15
FIRST_REBALANCE_MS = 10  # the in-memory broker would keep a first worker waiting for 3 s
PRODUCER = 0  # RD_KAFKA_PRODUCER
CONFIG_FILE = "server.properties"
INSTALL = "Apache Kafka needs Java 25 and Maven 3.10"


class InMemoryBroker:
    """It lives in this process, and keeps only the last 5 MiB of each partition."""

    def __enter__(self) -> Self:
        library = _librdkafka()
        config = library.rd_kafka_conf_new()
        library.rd_kafka_conf_set(config, b"log_level", b"0", None, 0)
        self._host = library.rd_kafka_new(PRODUCER, config, None, 0)
        self._cluster = self._host and library.rd_kafka_mock_cluster_new(self._host, 1)
        if not self._cluster:
            raise UserError(f"the in-memory broker cannot listen on {HOST}")
        library.rd_kafka_mock_group_initial_rebalance_delay_ms(self._cluster, FIRST_REBALANCE_MS)
        self.address: str = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        return self

    def __exit__(self, *_: object) -> None:
        _librdkafka().rd_kafka_mock_cluster_destroy(self._cluster)
        _librdkafka().rd_kafka_destroy(self._host)

    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        """An offset that is not in the partition changes nothing."""
        _librdkafka().rd_kafka_mock_partition_delete_records(self._cluster, topic.encode(), partition, offset)


@contextmanager
def in_memory_broker() -> Iterator[str]:
    """Gives its address."""
    with InMemoryBroker() as broker:
        yield broker.address


@cache
def _librdkafka() -> ctypes.CDLL:
    """The copy that confluent-kafka has loaded. Only its C interface, rdkafka_mock.h, has what we need."""
    library, pointer, text, size = ctypes.CDLL(cimpl.__file__), ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
    for name, result, *arguments in (
        ("conf_new", pointer),
        ("conf_set", ctypes.c_int, pointer, text, text, text, size),
        ("new", pointer, ctypes.c_int, pointer, text, size),
        ("destroy", None, pointer),
        ("mock_cluster_new", pointer, pointer, ctypes.c_int),
        ("mock_cluster_bootstraps", text, pointer),
        ("mock_partition_delete_records", ctypes.c_int, pointer, text, ctypes.c_int32, ctypes.c_int64),
        ("mock_cluster_destroy", None, pointer),
        ("mock_group_initial_rebalance_delay_ms", None, pointer, ctypes.c_int32),
    ):
        function = getattr(library, f"rd_kafka_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((HOST, preferred)) as server:
            return server.getsockname()[1]
    except OSError:
        if not preferred:
            raise
        return free_port()


def kafka_jars() -> Path:
    """The folder of jars, which Maven fills on first use."""
    packaged = files("streams") / "kafka-pom.xml"  # the wheel's copy of deploy/kafka/pom.xml
    pom = (packaged if packaged.is_file() else Path(__file__).parents[1] / "deploy/kafka/pom.xml").read_bytes()
    jars = user_folder("XDG_CACHE_HOME", ".cache") / f"kafka-{hashlib.sha256(pom).hexdigest()[:12]}"
    if jars.is_dir():
        return jars
    if not (maven := shutil.which("mvn")):
        raise UserError(f"mvn is not on the PATH. {INSTALL}")
    print("Fetching Apache Kafka with Maven; this happens once.", file=sys.stderr)
    jars.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        Path(scratch, "pom.xml").write_bytes(pom)
        command = [maven, "--quiet", "--batch-mode", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"Maven could not fetch Apache Kafka: {_cause(done.stdout + done.stderr)}")
        if not jars.is_dir():  # unless another process was quicker
            Path(scratch, "jars").rename(jars)
    return jars


def _cause(output: str) -> str:
    if "UnsupportedClassVersionError" in output:
        return f"this Java is too old. {INSTALL}"
    if "Failed to acquire lock" in output:
        return "another broker is using its data folder; stop that one, or choose another folder with --data"
    lines = output.strip().splitlines() or ["it gave no reason"]
    return next((line for line in lines if "Exception" in line or "ERROR" in line), lines[-1])[:400]


def new_cluster_id() -> str:
    return "A" + urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]  # never begins with a dash


class ApacheBroker:
    """KRaft, one node, with its data in `folder`. It can be stopped and started again."""

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        *,
        listeners: Mapping[str, str] | None = None,
        properties: Mapping[str, object] | None = None,
        java_options: Sequence[str] = ("-Xmx1g",),
        cluster_id: str | None = None,
    ) -> None:
        if not (java := shutil.which("java")):
            raise UserError(f"java is not on the PATH. {INSTALL}")
        self.folder, self.port = folder.resolve(), port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        quiet = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true"]
        announce = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"
        self._java = [java, *java_options, "-XX:+UseSerialGC", *quiet, announce, "-cp", str(kafka_jars() / "*")]
        self._listeners = {"PLAINTEXT": self.address, **(listeners or {})}  # by security protocol
        self._properties, self._cluster_id = dict(properties or {}), cluster_id

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        if free_port(self.port) != self.port:
            raise UserError(f"port {self.port} is in use; choose another with --port")
        self.folder.mkdir(parents=True, exist_ok=True)
        config, log = self._write_config(), self.folder / "kafka.log"
        if not (self.folder / "data/meta.properties").exists():
            cluster_id = self._cluster_id or new_cluster_id()
            command = [*self._java, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", str(config)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise UserError(f"Apache Kafka could not prepare {self.folder}: {_cause(done.stdout + done.stderr)}")
        with log.open("ab") as output:
            begin = output.tell()
            self.process = subprocess.Popen(
                [*self._java, "kafka.Kafka", str(config)], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while "Kafka Server started" not in (said := log.read_bytes()[begin:].decode(errors="replace")):
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise UserError(f"Apache Kafka did not start: {_cause(said)} (its log is {log})")
                time.sleep(0.1)
        except BaseException:
            self.stop(kill=True)
            raise

    def wait(self) -> None:
        """Blocks while the broker runs, and raises UserError if it stops."""
        if self.process:
            raise UserError(f"Apache Kafka stopped with status {self.process.wait()}; see {self.folder / 'kafka.log'}")

    def stop(self, kill: bool = False) -> None:
        if not self.process:
            return
        try:
            if not kill:
                self.process.terminate()
                self.process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.process.kill()
            self.process.wait()
            self.process = None

    def _write_config(self) -> Path:
        controller = f"{HOST}:{free_port()}"
        listeners = self._listeners | {"CONTROLLER": controller}
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{n}:{n}" for n in self._listeners)]
            ),
            "log.dirs": ascii((self.folder / "data").as_posix())[1:-1].replace("\\x", "\\u00"),
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            # After a crash, the node waits this long for its own former registration to lapse.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
        } | self._properties
        config = self.folder / CONFIG_FILE
        write_whole(config, "".join(f"{name}={value}\n" for name, value in properties.items()).encode())
        return config
