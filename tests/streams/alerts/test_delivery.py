"""The state file, the delivery queues and the HTTP channels."""

import sqlite3
from contextlib import closing

import pytest

from schemas.errors import UserError
from streams.alerts import delivery
from streams.alerts.channels import Refused, Undelivered, parse_channel
from streams.alerts.channels.webhook import signatures
from streams.alerts.state_file import StateFile
from tests.brokers import wait_until
from tests.streams.alerts.parts import ALERT, action


def park(store, ids):
    store.save("cluster", {}, [], {"desk": [ALERT.model_copy(update={"id": name}) for name in ids]})


def test_the_signature_is_that_of_the_standard_webhooks_test_vector():
    secret, key = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek"
    (signed,) = signatures(secret, key, "1614265330", b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_webhook_takes_its_secrets_from_the_environment(receiver, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    settings = {"webhook": receiver.start().url, "secret": "${TOKEN}", "headers": {"Authorization": "Bearer ${TOKEN}"}}
    channel = parse_channel(settings)
    channel.send(ALERT)
    ((headers, body),) = receiver.requests
    assert headers["Idempotency-Key"] == headers["webhook-id"] == "key"
    assert headers["webhook-signature"].split() == signatures("hunter2", "key", headers["webhook-timestamp"], body)
    assert headers["Authorization"] == "Bearer hunter2"
    assert "hunter2" not in repr(channel)


@pytest.mark.parametrize(("code", "fault"), [(302, Refused), (400, Refused), (429, Undelivered), (503, Undelivered)])
def test_only_success_counts_as_delivered(receiver, code, fault):
    receiver.start().answer = lambda body: code
    with pytest.raises(Undelivered, match=f"HTTP {code}") as raised:
        parse_channel({"webhook": receiver.url}).send(ALERT)
    assert raised.type is fault


def test_apprise_delivers_and_logs_no_token(receiver, caplog):
    channel = parse_channel({"apprise": f"json://127.0.0.1:{receiver.port}/hunter2"})
    with pytest.raises(Undelivered) as raised:
        channel.send(ALERT)
    assert "hunter2" not in caplog.text + str(raised.value)
    receiver.start().answer = lambda body: 200
    channel.send(ALERT)
    (body,) = receiver.bodies
    assert (body["title"], body["type"]) == ("Critical: fight in hall", "failure")
    assert body["message"].splitlines() == ["<b>punch</b>", "Alert key"]


def test_order_survives_an_outage_but_a_refused_alert_lets_the_others_pass(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_DELAY_S", 0.001)
    monkeypatch.setattr(delivery, "LONGEST_DELAY_S", 0.01)
    receiver.start().answer = lambda body: 503 if len(receiver.requests) <= 5 else 400 if body["id"] == "bad" else 200
    store = StateFile(tmp_path / "state.db")
    park(store, ["a", "bad", "b", "c"])
    thread = delivery.DeliveryQueue("desk", parse_channel({"webhook": receiver.url}), store)
    thread.start()
    wait_until(lambda: thread.delivered == 3)
    thread.stop()
    thread.join()
    assert [body["id"] for body in receiver.bodies][:11] == ["a"] * 6 + ["bad"] * 3 + ["b", "c"]
    assert store.next_parked("desk")[1].id == "bad"


def test_parking_is_bounded_and_says_what_it_drops(tmp_path, caplog):
    store = StateFile(tmp_path / "state.db", max_parked=3)
    park(store, "ab")
    park(store, "cde")
    assert (store.parked, store.dropped, store.next_parked("desk")[1].id) == ({"desk": 3}, 2, "c")
    assert "dropped the oldest 2" in caplog.text


def test_an_event_is_a_repeat_after_a_restart_only_if_it_was_saved(tmp_path):
    started, ended = action("run", 0)
    with closing(StateFile(tmp_path / "state.db")) as store:
        assert [store.is_new(started), store.is_new(started)] == [True, False]
        park(store, "")
        assert store.is_new(ended)
    store = StateFile(tmp_path / "state.db")
    assert [store.is_new(started), store.is_new(ended)] == [False, True]


def test_other_files_are_refused_and_left_alone(tmp_path):
    StateFile(tmp_path / "newer").close()
    for name, change in (("newer", "PRAGMA user_version = 99"), ("other", "CREATE TABLE mine (x)")):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.execute(change)
    (tmp_path / "text").write_text("[rules.mine]\n" * 50)
    for name, message in (("newer", "newer actionstream"), ("other", "not a state file"), ("text", "not a database")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UserError, match=message):
            StateFile(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
