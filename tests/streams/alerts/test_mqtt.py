import json
import subprocess
from contextlib import closing, contextmanager

from streams.alerts.channels import Refused, Undelivered, parse_channel
from tests.brokers import wait_until
from tests.streams.alerts.parts import ALERT

AVAILABILITY = "actionstream/home/availability"


@contextmanager
def opened(rules=("fight",), **settings):
    with closing(parse_channel(settings)) as channel:
        channel.open("home", rules)
        yield channel


def fault_of(channel):
    try:
        channel.send(ALERT)
    except Undelivered as error:
        return error
    return None


def test_discovery_names_the_topics_in_use_and_no_state_is_retained(mosquitto):
    messages = mosquitto.start().subscribe("actionstream/#")
    with opened(mqtt=mosquitto.url) as channel:
        wait_until(lambda: not fault_of(channel))
        retained = mosquitto.retained()
    assert retained.pop(AVAILABILITY) == "online"
    event, sensor = (
        json.loads(retained.pop(f"homeassistant/{component}/actionstream_home/fight/config"))
        for component in ("event", "binary_sensor")
    )
    assert retained == {}
    assert ALERT.severity in event["event_types"]
    assert sensor["off_delay"] > 0
    assert event["unique_id"] != sensor["unique_id"]
    assert event["availability_topic"] == sensor["availability_topic"] == AVAILABILITY
    wait_until(lambda: messages[-1].payload == b"offline")
    (alert,) = [message for message in messages if message.topic == event["state_topic"] == sensor["state_topic"]]
    assert json.loads(alert.payload)["id"] == ALERT.id


def test_the_entities_of_a_removed_rule_are_withdrawn(mosquitto):
    def names():
        return sorted(json.loads(text)["name"] for topic, text in mosquitto.retained().items() if "config" in topic)

    with opened(["fight", "a/b #1", "a+b #1"], mqtt=mosquitto.start().url):
        wait_until(lambda: names() == sorted(["fight", "a/b #1", "a+b #1"] * 2))
    with opened(mqtt=mosquitto.url):
        wait_until(lambda: names() == ["fight"] * 2)


def test_it_announces_itself_again_to_a_restarted_broker_and_after_a_late_will(mosquitto):
    with opened(mqtt=mosquitto.start().url) as channel:
        wait_until(lambda: not fault_of(channel))
        mosquitto.stop()
        assert fault_of(channel)
        messages = mosquitto.start().subscribe(AVAILABILITY)
        wait_until(lambda: len(mosquitto.retained()) == 3)
        mosquitto.clients[0].publish(AVAILABILITY, "offline", qos=1, retain=True)
        wait_until(lambda: [message.payload for message in messages][-2:] == [b"offline", b"online"])


def test_tls_a_password_and_a_forbidden_topic(mosquitto, tmp_path):
    key, certificate, passwords, acl = (tmp_path / name for name in ("key", "certificate", "passwords", "acl"))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate], check=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "me", "p@ss/word"], check=True)
    acl.write_text("user me\ntopic actionstream/#\n")
    mosquitto.start(f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}\nacl_file {acl}")
    login = {"mqtt": mosquitto.url.replace("mqtt:", "mqtts:"), "username": "me", "password": "p@ss/word"}
    with opened(**login, ca_file=certificate) as channel:
        wait_until(lambda: not fault_of(channel))
    with opened(**login, ca_file=certificate, topic="forbidden") as channel:
        wait_until(lambda: isinstance(fault_of(channel), Refused))
    with opened(**login | {"password": "wrong"}, ca_file=certificate) as channel:
        wait_until(lambda: "refused the connection: Not authorized" in str(fault_of(channel)))
    with opened(**login) as channel:
        wait_until(lambda: str(fault_of(channel)) == "SSLCertVerificationError")
