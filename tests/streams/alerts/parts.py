"""Records, receivers and rules files for the alert tests."""

import json
import shutil
import subprocess
import threading
import time
import tomllib
from dataclasses import replace
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import paho.mqtt.client as paho
import pytest

from producers.kafka import deliver, make_producer
from schemas.codec import EVENT, PRESENCE, STATUS
from schemas.records import CameraStatus, Event, Presence, Status, SubjectStatus
from streams.alerts.alert import Alert
from streams.alerts.rules import Rules
from streams.broker import free_port
from tests.brokers import end, is_listening, wait_until

NOON = "2026-06-01T12:00:00+00:00"
ALERT = Alert(
    id="key", rule="fight", kind="action", severity="critical", zone="hall", message="<b>punch</b>", time=NOON
)


def at(seconds, origin=NOON):
    return round((datetime.fromisoformat(origin).timestamp() + seconds) * 1e6)


def action(name, start_s, length_s=1, zone="hall", confidence=0.9, origin=NOON, replayed=False):
    """Its two events."""
    start_us, end_us = at(start_s, origin), at(start_s + length_s, origin)
    started = Event(
        f"{zone}-{name}-{start_us}",
        "started",
        zone,
        name,
        start_us,
        None,
        start_us,
        start_us,
        confidence,
        ["north"],
        "m",
    )
    started.replayed = replayed
    return [started, replace(started, phase="ended", end_us=end_us, decided_us=end_us)]


def status(time_s, zone="hall", cameras=None, **fields):
    states = cameras or {"north": "person"}
    seen_by = [CameraStatus(name, state, None, 0, 0, 0, 0) for name, state in states.items()]
    return replace(Status(zone, at(time_s), False, True, False, 0.0, None, {}, None, "m", seen_by), **fields)


class Room:
    """Makes a zone's records as a worker does. A pose is a posture or `floor`, and then any areas: "lying bed"."""

    def __init__(self, zone="hall", origin=NOON):
        self.zone, self.origin, self.records = zone, origin, []
        self.now_s, self.subjects, self.can_see = 0, {}, True

    def _report(self, change, number=None, subject=None):
        state = (
            (subject.in_view, subject.posture, subject.on_floor, subject.areas) if subject else (False, None, False, [])
        )
        time_us, name = at(self.now_s, self.origin), f"{self.zone}-{self.now_s}-{len(self.records)}"
        self.records.append(
            Presence(name, self.zone, time_us, change, number, *state, len(self.subjects), self.can_see, False)
        )
        return self

    def put(self, number, pose):
        posture, *areas = pose.split()
        before, on_floor = self.subjects.get(number), posture == "floor"
        subject = SubjectStatus(number, True, "lying" if on_floor else posture, on_floor, areas, [], 0, None, None, 0)
        self.subjects[number] = subject
        change = "areas" if before and before.areas != areas else "posture"
        return self._report("arrived" if not before else change if before.in_view else "found", number, subject)

    def hide(self, number):
        self.subjects[number] = replace(self.subjects[number], in_view=False)
        return self._report("hidden", number, self.subjects[number])

    def remove(self, number, how="left"):
        return self._report(how, number, replace(self.subjects.pop(number), in_view=False))

    def sight(self, can_see):
        self.can_see = can_see
        return self._report("sight")

    def forget(self):
        """The worker has lost its state."""
        self.subjects = {}
        return self

    def act(self, number, name, length_s=1):
        events = action(name, self.now_s, length_s, self.zone, origin=self.origin)
        started, ended = (replace(each, id=f"{each.id}-{number}", subject=number) for each in events)
        self.records.append(started)
        self.wait(length_s).records.append(ended)
        return self

    def wait(self, length_s, step_s=1):
        for _ in range(round(length_s / step_s)):
            self.now_s += step_s
            subjects, cameras = list(self.subjects.values()), {"north": "person" if self.can_see else "abstaining"}
            fields = {"subjects": subjects, "present": any(each.in_view for each in subjects), "can_see": self.can_see}
            self.records.append(status(0, self.zone, cameras, time_us=at(self.now_s, self.origin), **fields))
        return self

    def take(self):
        records, self.records = self.records, []
        return records


def rules_of(text):
    return Rules.model_validate(tomllib.loads(text))


def publish(settings, records):
    topics = {Event: (settings.topics.events, EVENT), Status: (settings.topics.status, STATUS)}
    topics[Presence] = settings.topics.presence, PRESENCE
    messages = [
        {"topic": topics[type(record)][0], "key": record.zone, "value": topics[type(record)][1].encode(record)}
        for record in records
    ]
    deliver(make_producer(settings), messages)


class Receiver:
    """An HTTP server that can go down and come back. `answer(body)` gives the status code."""

    def __init__(self):
        self.port, self.requests, self.times, self.server = free_port(), [], [], None
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.answer, self.headers = lambda body: 204, {}

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.times.append(time.time())
                receiver.requests.append((self.headers, body))
                self.send_response(receiver.answer(json.loads(body)))
                for header in {"Location": "/elsewhere", **receiver.headers}.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.server.handle_error = lambda *_: None  # senders get killed in mid-request
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None

    @property
    def bodies(self):
        return [json.loads(body) for _, body in self.requests]


class Mosquitto:
    def __init__(self, folder):
        self.program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if not self.program:
            pytest.skip("needs Mosquitto")
        self.folder, self.port, self.process, self.clients = folder, free_port(), None, []
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, config="allow_anonymous true"):
        path = self.folder / "mosquitto.conf"
        # Started as root, it would become another user, who cannot read the test's folder.
        path.write_text(f"user root\nlistener {self.port} 127.0.0.1\n{config}\n")
        self.process = subprocess.Popen([self.program, "-c", path], stderr=subprocess.DEVNULL)
        wait_until(self._listening, what="Mosquitto")
        return self

    def _listening(self):
        assert self.process.poll() is None, "Mosquitto exited"
        return is_listening(self.port)

    def subscribe(self, topic):
        """The list that messages arrive in."""
        messages, subscribed = [], threading.Event()
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _client, _data, message: messages.append(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        self.clients.append(client)
        assert subscribed.wait(30)
        return messages

    def retained(self):
        """What a new subscriber is told, by topic."""
        messages = self.subscribe("#")
        self.clients[-1].publish("end", "mark", qos=1)
        wait_until(lambda: any(message.topic == "end" for message in messages))
        return {message.topic: message.payload.decode() for message in messages if message.retain}

    def stop(self):
        while self.clients:
            self.clients.pop().disconnect()
        if self.process:
            end(self.process)
