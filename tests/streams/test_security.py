"""TLS with client certificates, and SASL/SCRAM over TLS, on Apache Kafka."""

import shutil
import subprocess

import pytest
from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from producers.kafka import connect
from producers.simulator import perform, ring, write_session
from schemas.errors import UserError
from schemas.settings import Settings
from streams.broker import HOST, ApacheBroker, free_port
from tests.brokers import SMALL_JVM, need_java, run, use_broker, wait_until
from tests.topics import events

PASSWORD = "a pass,word=with $igns"


def certificate(folder, name):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    key, cert = folder / f"{name}.key", folder / f"{name}.pem"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=IP:{HOST}"
    subprocess.run([*command.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    return cert, key


@pytest.fixture(scope="module")
def listeners(tmp_path_factory):
    """The settings for each secure listener."""
    need_java()
    folder = tmp_path_factory.mktemp("secure")
    (cert, key), (client_cert, client_key) = certificate(folder, "broker"), certificate(folder, "client")
    (folder / "both.pem").write_text(key.read_text() + cert.read_text())
    scram, mutual = (f"{HOST}:{free_port()}" for _ in range(2))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": client_cert,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security.scram"
        ".ScramLoginModule required;",
    }
    extra = {"SASL_SSL": scram, "SSL": mutual}
    with ApacheBroker(folder, listeners=extra, properties=properties, java_options=SMALL_JVM) as broker:
        admin = AdminClient({"bootstrap.servers": broker.address})
        info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion("ann", info, PASSWORD.encode())])[
            "ann"
        ].result()
        yield {
            "scram": {"broker": scram, "tls_ca_file": cert, "sasl_username": "ann", "sasl_password": PASSWORD},
            "mutual": {"broker": mutual, "tls_ca_file": cert, "tls_cert_file": client_cert, "tls_key_file": client_key},
        }
        broker.stop(kill=True)


def use(monkeypatch, options):
    return use_broker(monkeypatch, options["broker"], **{k: v for k, v in options.items() if k != "broker"})


def test_one_set_of_settings_serves_the_worker_and_the_commands(listeners, monkeypatch, start_worker, tmp_path):
    settings = use(monkeypatch, listeners["scram"])
    worker = start_worker(wait=False)
    write_session(tmp_path, perform([("wave_two", 3)], seed=2, pause_s=(1, 1)), ring(1), input="silhouettes")
    recording = tmp_path / "room.avro"

    for command in (
        ["model", "publish", "starter"],
        ["camera", tmp_path / "site.toml", "--start-at", "2020-01-01T00:00Z"],
        ["record", "-o", recording, "--from-start", "--idle-exit", 0],
        ["replay", recording, "--speed", "max"],
    ):
        done = run(*command)
        assert done.returncode == 0, done.stderr

    wait_until(lambda: worker.healthy() and any(event.replayed for event in events(settings)))
    assert "wave_two started" in run("events", "--from-start", "--idle-exit", 0).stdout
    assert PASSWORD not in worker.log.read_text()


def test_a_client_certificate_serves_the_worker(listeners, monkeypatch, start_worker):
    use(monkeypatch, listeners["mutual"])

    assert start_worker().metric("actionstream_healthy") == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"sasl_password": "wrong"}, "invalid credentials"), ({"tls_ca_file": None, "tls": True}, "verify failed")],
)
def test_a_refused_connection_names_its_cause(listeners, change, cause):
    with pytest.raises(UserError, match=cause):
        connect(Settings(**listeners["scram"] | change))
