"""Brokers that let a client do only some things."""

import json
import re
import shutil
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from producers.kafka import connect
from producers.simulator import perform, ring, write_session
from schemas.errors import UserError
from schemas.settings import PREFIX, Settings
from streams.broker import HOST, ApacheBroker, free_port
from tests.accidents.parts import OF_0_1, events_on_page
from tests.brokers import ROOT, SMALL_JVM, need_java, wait_until
from tests.deploy.services import compose_config, kafka_properties
from tests.deploy.test_commands import Host
from tests.streams.alerts.parts import Room, publish
from tests.streams.test_security import certificate
from tests.topics import events

ROW = r"^\| `(\w+)` \|([^|]*)\|([^|]*)\|([^|]*)\|$"
ROLES = {role: cells for role, *cells in re.findall(ROW, (ROOT / "docs/kafka.md").read_text(), re.MULTILINE)}
ROLES["alerts_of_0_1"] = ["`events`, `status`", "", "Read `alerts.*`"]


def acls_of(role):
    """Exactly what the manual's table gives it."""
    read, write, groups = ROLES[role]
    rights = [(ResourceType.TOPIC, "Read", read), (ResourceType.TOPIC, "Write", write)]
    for kind, operation, cell in [*rights, (ResourceType.GROUP, groups.partition("`")[0].strip(), groups)]:
        for name in re.findall("`(.*?)`", cell):
            pattern = ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL
            what = AclOperation[operation.upper()], AclPermissionType.ALLOW
            yield AclBinding(kind, f"actionstream.{name.rstrip('*')}", pattern, f"User:{role}", "*", *what)


@pytest.fixture
def login(tmp_path):
    """Gives a role's variables. `login.admin` has the settings of a user who may do anything."""
    need_java()
    (cert, key), address = certificate(tmp_path, "broker"), f"{HOST}:{free_port()}"
    (tmp_path / "both.pem").write_text(key.read_text() + cert.read_text())
    users = " ".join(f'user_{role}="{role}-password"' for role in ROLES)
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "both.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }

    def variables(role):
        user = {"sasl_username": role, "sasl_password": f"{role}-password", "sasl_mechanism": "PLAIN"}
        return Settings(broker=address, tls_ca_file=cert, **user).environment()

    with ApacheBroker(
        tmp_path, listeners={"SASL_SSL": address}, properties=properties, java_options=SMALL_JVM
    ) as kafka:
        admin = AdminClient({"bootstrap.servers": kafka.address})
        for answer in admin.create_acls([acl for role in ROLES for acl in acls_of(role)]).values():
            answer.result()
        variables.admin = Settings(broker=kafka.address)
        yield variables
        kafka.stop(kill=True)


def test_each_role_works_with_the_acls_of_the_manual_and_no_more(login, worker, command, monkeypatch, tmp_path):
    def finishes(role, *arguments):
        process = command(role, *arguments, **login(role))
        assert process.wait(120) == 0, process.log()
        return process

    assert set(ROLES) - {"acknowledge", "summary", "alerts_of_0_1"} == {
        "camera",
        "worker",
        "alerts",
        "events",
        "record",
        "mark",
        "replay",
        "model",
        "web",
    }
    with monkeypatch.context() as as_worker:
        for name, value in login("worker").items():
            as_worker.setenv(name, value)
        working = worker(wait=False, checkpoint_s=1)
    if not OF_0_1:
        wait_until(lambda: "does not exist, and this user may not create it" in working.log.read_text())
    connect(login.admin)
    wait_until(working.healthy)
    (rules := tmp_path / "rules.toml").write_text('rules.any.actions = "*"')
    alerts = command("alerts", rules, **login("alerts"))
    page = command("web", "--port", 0, "--data", tmp_path / "web", **login("web"))
    session = write_session(
        tmp_path / "ann", perform([("wave_two", 3)], 2, pause_s=(1, 1)), ring(1), input="silhouettes"
    )

    finishes("model", "publish", "starter", "--zone", "room")
    finishes("camera", session / "site.toml")
    finishes("record", "-o", tmp_path / "room.avro", "--from-start", "--idle-exit", 0)
    finishes("replay", tmp_path / "room.avro", "--speed", "max")

    wait_until(lambda: any(event.replayed for event in events(login.admin)) and alerts.lines())
    assert "wave_two started" in finishes("events", "--from-start", "--idle-exit", 0).lines()[0]
    assert finishes("events", "--presence", "--from-start", "--idle-exit", 0).lines()
    live = next(event for event in events(login.admin) if not event.replayed)
    finishes("mark", "right", live.id, "--marks", tmp_path / "marks")
    assert "acknowledged by nurse" in finishes("acknowledge", "--all", "--by", "nurse").lines()[0]
    assert json.loads(finishes("summary", "--json").lines()[0])["zone"] == "room"
    assert "room" in finishes("model", "list").lines()[0]
    wait_until(lambda: events_on_page(page.lines()[0]))
    wait_until(lambda: working.healthy() and working.metric("actionstream_checkpoint_age_seconds") == 0)
    groups = AdminClient({"bootstrap.servers": login.admin.broker})
    wait_until(lambda: any(".alerts." in each.group_id for each in groups.list_consumer_groups().result().valid))
    assert (alerts.log().count("\n"), page.log()) == (1, "")

    reads = ["events"], ["events", "--presence"], ["record", "-o", tmp_path / "no.avro"]
    for role, arguments in [*(("camera", each) for each in reads), ("alerts", reads[2])]:
        refused = command(*arguments, **login(role))
        assert (refused.wait(60), "ACLs do not let" in refused.log()) == (1, True)


def test_alerts_with_the_acls_of_0_1_run_every_rule_and_say_what_they_lack(login, command, tmp_path):
    connect(login.admin)
    (rules := tmp_path / "rules.toml").write_text('rules.fall.actions = "fall"\nrules.down.on_floor_for_s = 5')
    alerts = command("alerts", rules, **login("alerts_of_0_1"))
    wait_until(lambda: "watching" in alerts.log())
    publish(login.admin, Room().put(1, "standing").act(1, "fall").put(1, "floor").wait(8).take())
    wait_until(lambda: len(alerts.lines()) == 2 and alerts.log().count("ACLs do not let") == 4)
    assert sorted(json.loads(line)["rule"] for line in alerts.lines()) == ["down", "fall"]
    assert (alerts.poll(), alerts.log().count("\n")) == (None, 5)


def test_the_compose_listener_for_other_machines_needs_tls_and_the_password(tmp_path):
    need_java()
    host, kafka = Host(tmp_path), compose_config(tmp_path, remote=HOST)["kafka"]
    shutil.copytree(tmp_path / "remote", tmp_path / "etc/actionstream")
    properties = {key: host.move(value, "kafka") for key, value in kafka_properties(kafka["environment"]).items()}
    lines = (line.split("=") for line in Path(tmp_path, "remote/camera.env").read_text().splitlines())
    camera = {name.removeprefix(PREFIX).lower(): host.move(value, "camera") for name, value in lines}

    with ApacheBroker(tmp_path / "kafka", properties=properties, java_options=SMALL_JVM) as broker:
        assert connect(Settings(**camera)).partitions == 4
        with pytest.raises(UserError, match="Invalid username or password"):
            connect(Settings(**camera | {"sasl_password": "guess"}))
        for changes in ({}, {"tls_ca_file": camera["tls_ca_file"]}):
            with pytest.raises(UserError, match="cannot reach"):
                connect(Settings(broker=camera["broker"], **changes))
        broker.stop(kill=True)
