import json
import subprocess
from contextlib import closing, contextmanager

import pytest

from streams.alerts import delivery
from streams.alerts.channels import NoSubscriber, Refused, Undelivered, mqtt, parse_channel
from streams.alerts.dispatch import Dispatcher
from streams.alerts.overview import Answer, Listener, Overview, ZoneState
from streams.alerts.rules import check_rules
from streams.alerts.state_file import StateFile
from tests.brokers import wait_until
from tests.streams.alerts.parts import ALERT

AVAILABILITY = "actionstream/home/availability"
NOTHING = Overview({}, frozenset())


@contextmanager
def opened(rules=("fight",), overview=NOTHING, listener=None, **settings):
    with closing(parse_channel(settings)) as channel:
        channel.attach(listener)
        channel.show_overview(overview)
        channel.open("home", rules)
        yield channel


def fault_of(channel):
    try:
        channel.send(ALERT)
    except Undelivered as error:
        return error
    return None


def test_discovery_names_the_topics_in_use_and_no_alert_is_retained(mosquitto):
    messages = mosquitto.start().subscribe("actionstream/#")
    with opened(mqtt=mosquitto.url) as channel:
        wait_until(lambda: not fault_of(channel))
        retained = mosquitto.retained()
    assert retained.pop(AVAILABILITY) == "online"
    event, sensor = (
        json.loads(retained.pop(f"homeassistant/{component}/actionstream_home/fight/config"))
        for component in ("event", "binary_sensor")
    )
    assert retained == {sensor["state_topic"]: "OFF"}
    assert ALERT.severity in event["event_types"]
    assert event["unique_id"] != sensor["unique_id"]
    assert event["availability_topic"] == sensor["availability_topic"] == AVAILABILITY
    wait_until(lambda: messages[-1].payload == b"offline")
    (alert,) = [message for message in messages if message.topic == event["state_topic"]]
    assert json.loads(alert.payload)["id"] == ALERT.id


def test_the_entities_of_a_removed_rule_are_withdrawn(mosquitto):
    def names():
        return sorted(json.loads(text)["name"] for topic, text in mosquitto.retained().items() if "config" in topic)

    with opened(["fight", "a/b #1", "a+b #1"], mqtt=mosquitto.start().url):
        wait_until(lambda: names() == sorted(["fight", "a/b #1", "a+b #1"] * 2))
    with opened(mqtt=mosquitto.url):
        wait_until(lambda: names() == ["fight"] * 2)


def test_it_announces_itself_again_to_a_restarted_broker_and_after_a_late_will(mosquitto):
    mosquitto.start().subscribe("actionstream/home/alerts/#")
    with opened(mqtt=mosquitto.url) as channel:
        wait_until(lambda: not fault_of(channel))
        mosquitto.stop()
        assert fault_of(channel)
        assert wait_until(channel.connection_fault)
        messages = mosquitto.start().subscribe(AVAILABILITY)
        wait_until(lambda: len(mosquitto.retained()) == 4)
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
        wait_until(lambda: isinstance(fault_of(channel), NoSubscriber))  # the broker took it
    with opened(**login, ca_file=certificate, topic="forbidden") as channel:
        wait_until(lambda: isinstance(fault_of(channel), Refused))
    with opened(**login | {"password": "wrong"}, ca_file=certificate) as channel:
        wait_until(lambda: "refused the connection: Not authorized" in str(fault_of(channel)))
    with opened(**login) as channel:
        wait_until(lambda: str(fault_of(channel)) == "SSLCertVerificationError")


def ids(messages):
    return [json.loads(message.payload)["id"] for message in messages]


def test_alerts_wait_for_a_subscriber_in_order_and_hold_up_no_other_rule(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_DELAY_S", 0.02)
    blind = mosquitto.start().subscribe("actionstream/home/alerts/blind")
    alerts = [ALERT.model_copy(update={"id": f"{n}", "rule": "blind" if n == 5 else "fight"}) for n in range(6)]
    with closing(StateFile(tmp_path / "state.db")) as store, opened(mqtt=mosquitto.url) as channel:
        store.save("cluster", {}, [], {"home": alerts})
        queue = delivery.DeliveryQueue("home", channel, store)
        queue.start()
        wait_until(lambda: blind and queue.failures > 4)
        assert (store.parked, queue.fault) == ({"home": 5}, "nobody subscribes to actionstream/home/alerts/fight")
        fights = mosquitto.subscribe("actionstream/home/alerts/fight")
        queue.wake()
        wait_until(lambda: len(fights) == 5 and not queue.fault)
        queue.stop()
        queue.join()
    assert (ids(fights), ids(blind)) == (list("01234"), ["5"])


@contextmanager
def dispatching(mosquitto, path, answers):
    rules = check_rules(f'[channels.home]\nmqtt = "{mosquitto.url}"\n[rules.fight]\nactions = "punch"')
    with closing(StateFile(path)) as store, closing(Dispatcher("home", store, answers.append)) as dispatcher:
        dispatcher.configure(rules, NOTHING)
        yield store, dispatcher


@contextmanager
def alerts_missed_by_assistant(mosquitto, path):
    """Two go out while Home Assistant is away, and another subscriber listens."""
    logger, online = (mosquitto.subscribe(f"actionstream/home/{each}") for each in ("alerts/#", "availability"))
    with dispatching(mosquitto, path, answers := []) as (store, dispatcher):
        wait_until(lambda: online)
        mosquitto.clients[0].publish("homeassistant/status", "offline", qos=1)
        mosquitto.clients[0].publish("actionstream/home/acknowledge", "marker", qos=1)
        wait_until(lambda: answers)
        store.save("cluster", {}, [], {"home": [ALERT.model_copy(update={"id": each}) for each in "ab"]})
        dispatcher.wake(["home"])
        wait_until(lambda: ids(logger) == ["a", "b"] and not store.next_parked("home"))
        assert store.parked == {"home": 2}
        yield store


def test_home_assistant_gets_what_only_others_heard_while_it_restarted_and_every_state(
    mosquitto, tmp_path, monkeypatch
):
    monkeypatch.setattr(mqtt, "SUBSCRIBING_S", 0.2)
    announced = mosquitto.start().subscribe("homeassistant/+/+/+/config")
    with alerts_missed_by_assistant(mosquitto, tmp_path / "state.db") as store:
        assistant, sensor = (mosquitto.subscribe(f"actionstream/home/{each}/fight") for each in ("alerts", "rules"))
        mosquitto.clients[-1].publish("homeassistant/status", "online", qos=1)
        wait_until(lambda: len(assistant) == 2 and len(announced) == 4 and store.parked == {"home": 0})
    assert ids(assistant) == ["a", "b"]
    assert [(each.payload, each.retain) for each in sensor] == [(b"OFF", True), (b"OFF", False)]


@pytest.mark.parametrize("says_online", [True, False])
def test_what_home_assistant_has_missed_outlasts_a_restart(mosquitto, tmp_path, monkeypatch, says_online):
    monkeypatch.setattr(mqtt, "SUBSCRIBING_S" if says_online else "UNSURE_S", 0.2)
    with alerts_missed_by_assistant(mosquitto.start(), tmp_path / "state.db"):
        pass
    early = mosquitto.subscribe("actionstream/home/alerts/fight")  # as if it had come back meanwhile
    with dispatching(mosquitto, tmp_path / "state.db", []) as (store, _):
        wait_until(lambda: ids(early)[:2] == ["a", "b"])
        if says_online:
            late = mosquitto.subscribe("actionstream/home/alerts/fight")
            mosquitto.clients[-1].publish("homeassistant/status", "online", qos=1)
            wait_until(lambda: ids(late) == ["a", "b"])
        wait_until(lambda: store.parked == {"home": 0})


def test_each_zone_has_sensors_that_follow_it_and_go_with_it(mosquitto):
    def state():
        return json.loads(mosquitto.retained().get("actionstream/home/zones/room-1", "{}"))

    empty, down = ZoneState(True, 0, None, False), ZoneState(True, 2, "lying", True)
    overview = Overview({"room-1": empty, "office": empty}, frozenset())
    with opened(mqtt=mosquitto.start().url, overview=overview, zones="room-*") as channel:
        assert wait_until(state) == {
            "can_see": True,
            "people": 0,
            "posture": None,
            "on_floor": False,
            "occupancy": False,
        }
        channel.show_overview(Overview({"room-1": down}, frozenset(["fight"])))
        wait_until(lambda: state() == down._asdict() | {"occupancy": True})
        retained = mosquitto.retained()
    configs = [json.loads(text) for topic, text in retained.items() if "room-1" in topic and "config" in topic]
    names = {"Occupancy", "People", "Posture", "On the floor", "Cameras can see", "Acknowledge alerts"}
    assert {each["name"] for each in configs} == names
    assert len({each["unique_id"] for each in configs}) == len(names)
    always = {each["name"] for each in configs if len(each["availability"]) == 1}
    assert always == {"Cameras can see", "Acknowledge alerts"}
    (button,) = (each for each in configs if "payload_press" in each)
    assert mqtt.parse_answer(button["payload_press"].encode()) == Answer(zone="room-1", by="Home Assistant")
    assert (retained["actionstream/home/rules/fight"], [each for each in retained if "office" in each]) == ("ON", [])
    with opened(mqtt=mosquitto.url):
        wait_until(lambda: not any("room-1" in topic for topic in mosquitto.retained()))


def test_a_retained_or_a_wrong_acknowledgement_answers_nothing(mosquitto, caplog):
    topic, answers = "actionstream/home/acknowledge", []
    online = mosquitto.start().subscribe(AVAILABILITY)
    mosquitto.clients[0].publish(topic, "all", qos=1, retain=True).wait_for_publish()
    with opened(mqtt=mosquitto.url, listener=Listener(answers.append, lambda: None)):
        wait_until(lambda: online)
        for payload in (b"{}", b'{"zoen": "hall"}', b"\xff\x00", b"a" * 5000, b"5f0c1e7a"):
            mosquitto.clients[0].publish(topic, payload, qos=1)
        assert wait_until(lambda: answers) == [Answer("5f0c1e7a", by="MQTT")]
    assert caplog.text.count("ignored a message") == 4
    assert "did you mean zone?" in caplog.text


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b" ALL\n", Answer(zone="*", by="MQTT")),
        (b'"5f0c-2"', Answer("5f0c-2", by="MQTT")),
        (
            b'\xef\xbb\xbf{"rule": "fall", "by": "Ward 2", "false_alarm": true}',
            Answer(None, None, "fall", "Ward 2", True),
        ),
    ],
)
def test_acknowledgements_as_people_send_them(payload, expected):
    assert mqtt.parse_answer(payload) == expected
