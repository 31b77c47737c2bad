"""The state file, the delivery queues and the HTTP channels."""

import base64
import hmac
import socket
import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook

from schemas.errors import UserError
from streams.alerts import delivery
from streams.alerts.channels import Busy, Refused, Undelivered, apprise, parse_channel, webhook
from streams.alerts.channels.webhook import signatures
from streams.alerts.dispatch import Dispatcher
from streams.alerts.overview import Overview
from streams.alerts.state_file import StateFile
from tests.brokers import wait_until
from tests.streams.alerts.parts import ALERT, action, rules_of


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


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_DELAY_S", 0.001)
    monkeypatch.setattr(delivery, "LONGEST_DELAY_S", 0.01)


@contextmanager
def delivering(tmp_path, setting, ids=""):
    """The channel `desk`, with these alerts parked."""
    with closing(StateFile(tmp_path / "state.db")) as store, closing(Dispatcher("rules", store, print)) as dispatcher:
        park(store, ids)
        dispatcher.configure(rules_of(f"rules.fight.actions = '*'\nchannels.desk.{setting}"), Overview({}, frozenset()))
        dispatcher.desk = lambda: dispatcher.health()[0]
        yield dispatcher


def test_order_survives_an_outage_but_a_refused_alert_lets_the_others_pass(tmp_path, receiver, quick_retries):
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


@pytest.fixture
def trickler():
    """The port of a server that sends its answer a byte at a time, for ever."""

    def trickle(connection):
        with connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not stopped.wait(0.05):
                connection.sendall(b"a")

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=trickle, args=[server.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        stopped = threading.Event()
        threading.Thread(target=accept, daemon=True).start()
        yield server.getsockname()[1]
        stopped.set()


@pytest.mark.timeout(60)
@pytest.mark.parametrize("setting", ["webhook = 'http://127.0.0.1:{}/'", "apprise = 'json://127.0.0.1:{}/'"])
def test_the_time_limit_covers_an_answer_that_trickles(tmp_path, trickler, monkeypatch, quick_retries, setting):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 0.3)
    monkeypatch.setattr(apprise, "LIMIT_S", 0.3, raising=False)
    with delivering(tmp_path, setting.format(trickler), "a") as dispatcher:
        wait_until(lambda: dispatcher.desk().failures >= 2, 20)
        assert (dispatcher.desk().problem, dispatcher.desk().parked) == ("no answer within 0.3 s", 1)


@pytest.mark.parametrize(
    ("header", "wait_s"), [("120", 120), ("999999", 3600), ("date", pytest.approx(90, abs=30)), ("soon", 0), ("nan", 0)]
)
def test_retry_after_in_each_form(receiver, header, wait_s):
    receiver.start().answer = lambda body: 429
    receiver.headers = {"Retry-After": formatdate(time.time() + 90, usegmt=True) if header == "date" else header}
    with pytest.raises(Undelivered) as raised:
        parse_channel({"webhook": receiver.url}).send(ALERT)
    assert (raised.value.wait_s if raised.type is Busy else 0) == wait_s


def test_a_new_alert_does_not_cut_retry_after_short(tmp_path, receiver, quick_retries):
    receiver.start().answer, receiver.headers = (
        lambda body: 503 if len(receiver.times) == 1 else 204,
        {"Retry-After": "1"},
    )
    with delivering(tmp_path, f"webhook = '{receiver.url}'", "a") as dispatcher:
        wait_until(lambda: dispatcher.wake(["desk"]) or dispatcher.desk().delivered)
    assert receiver.times[1] - receiver.times[0] >= 1


def test_after_410_nothing_is_sent_until_the_address_is_changed(tmp_path, receiver, quick_retries):
    receiver.start().answer = lambda body: 410 if len(receiver.times) == 1 else 204
    with delivering(tmp_path, f"webhook = '{receiver.url}'", "ab") as dispatcher:
        assert "correct it in the rules file" in wait_until(lambda: dispatcher.desk().problem)
        dispatcher.wake(["desk"])
        time.sleep(0.2)
        assert (len(receiver.requests), dispatcher.desk().parked) == (1, 2)
        changed = rules_of(f"rules.fight.actions = '*'\nchannels.desk.webhook = '{receiver.url}/new'")
        dispatcher.configure(changed, Overview({}, frozenset()))
        wait_until(lambda: dispatcher.desk().delivered == 2)


def test_order_survives_an_outage_that_looks_like_refusals(tmp_path, receiver, quick_retries):
    def answer(body):
        is_back[0] |= len(receiver.times) > 12 and body["id"] == "a"
        return 204 if is_back[0] else 500

    receiver.start().answer, is_back = answer, [False]
    with delivering(tmp_path, f"webhook = '{receiver.url}'", "abcdef") as dispatcher:
        wait_until(lambda: dispatcher.desk().delivered == 6)
    assert [body["id"] for body in receiver.bodies[-6:]] == list("abcdef")


@pytest.mark.parametrize("secret", ["whsec_aHVudGVyMg==", "aHVudGVyMg==", "0123456789abcdef" * 4, "our-home-secrets"])
def test_the_standard_webhooks_library_verifies_a_secret_with_or_without_its_prefix(receiver, secret):
    parse_channel({"webhook": receiver.start().url, "secret": secret}).send(ALERT)
    ((headers, body),) = receiver.requests
    assert Webhook(secret).verify(body, dict(headers))["id"] == ALERT.id


def test_a_secret_that_no_library_can_take_is_named_as_a_cause(receiver):
    receiver.start().answer = lambda body: 401
    with pytest.raises(Refused, match="HTTP 401; a Standard Webhooks library needs whsec_"):
        parse_channel({"webhook": receiver.url, "secret": "our-ward-secret"}).send(ALERT)


def test_a_receiver_that_compares_the_whole_signature_of_0_1_still_gets_its_alerts(receiver):
    def answer(_):
        headers, body = receiver.requests[-1]
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = "v1," + base64.b64encode(hmac.digest(b"hunter22", signed, "sha256")).decode()
        return 204 if headers["webhook-signature"] == expected else 401

    receiver.start().answer = answer
    channel = parse_channel({"webhook": receiver.url, "secret": "hunter22"})
    for _ in range(3):
        channel.send(ALERT)
    assert len(receiver.requests) == 4


def test_a_login_in_a_webhook_s_address_and_a_proxy(receiver, monkeypatch):
    parse_channel({"webhook": receiver.start().url.replace("//", "//me:p%40ss@")}).send(ALERT)
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{receiver.port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as behind:
        parse_channel({"webhook": f"http://{(host := f'127.0.0.1:{behind.getsockname()[1]}')}/hook"}).send(ALERT)
    (direct, _), (proxied, _) = receiver.requests
    assert (direct["Authorization"], proxied["Host"]) == ("Basic " + base64.b64encode(b"me:p@ss").decode(), host)


def received(receiver, topic):
    return [body["message"].split()[-1] for body in receiver.bodies if body["topic"] == topic]


def test_a_bad_apprise_recipient_makes_nobody_else_repeat_even_over_a_restart(tmp_path, receiver, quick_retries):
    receiver.start().answer = lambda body: 403 if body["topic"] == "bad" else 200
    setting = f"apprise = 'ntfy://127.0.0.1:{receiver.port}/{{}}?mode=private'"
    with delivering(tmp_path, setting.format("ann/bad/cy"), "ab") as dispatcher:
        wait_until(lambda: dispatcher.desk().delivered == 4 and dispatcher.desk().failures > 3)
        assert dispatcher.desk().problem.startswith("recipient 2: the service did not take it")
    with delivering(tmp_path, setting.format("ann/bad/cy"), "c") as dispatcher:
        wait_until(lambda: dispatcher.desk().delivered == 2)
    with delivering(tmp_path, setting.format("ann/bob/cy")) as dispatcher:
        wait_until(lambda: not dispatcher.desk().parked)
    assert [received(receiver, topic) for topic in ("ann", "bob", "cy")] == [list("abc")] * 3


def test_alerts_that_waited_only_for_a_removed_recipient_are_dropped(tmp_path, receiver, quick_retries):
    receiver.start().answer = lambda body: 403 if body["topic"] == "bad" else 200
    setting = f"apprise = 'ntfy://127.0.0.1:{receiver.port}/{{}}?mode=private'"
    with delivering(tmp_path, setting.format("ann/bad"), "ab") as dispatcher:
        wait_until(lambda: dispatcher.desk().delivered == 2)
    with delivering(tmp_path, setting.format("ann")) as dispatcher:
        assert dispatcher.desk().parked == 0
    assert received(receiver, "ann") == list("ab")


@pytest.mark.parametrize(
    ("address", "count"),
    [
        ("tgram://123456789:abcdefg_hijklmnop/100/200?retry=2", 2),
        ("mailto://me:secret@example.org?to=a@example.org,b@example.org,c@example.org", 3),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ/#ward/#office", 2),
        ("rocket://me:secret@example.org/#ward/@nurse", 2),
        ("json://example.org/a/b?retry=2", 1),
    ],
)
def test_the_recipients_of_apprise_s_services_are_told_apart(address, count):
    assert len(parse_channel({"apprise": address}).by_recipient()) == count


def test_apprise_keeps_the_order_through_an_outage(tmp_path, receiver, quick_retries):
    receiver.start().answer = lambda body: 200 if len(receiver.times) > 7 else 503
    with delivering(tmp_path, f"apprise = 'ntfy://127.0.0.1:{receiver.port}/ann?mode=private'", "abcd") as dispatcher:
        wait_until(lambda: dispatcher.desk().delivered == 4)
    assert received(receiver, "ann")[7:] == list("abcd")
