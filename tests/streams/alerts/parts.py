"""Records, receivers and rules files for the alert tests."""

import json
import shutil
import socket
import subprocess
import threading
import tomllib
from dataclasses import replace
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import paho.mqtt.client as paho
import pytest

from producers.kafka import deliver, make_producer
from schemas.codec import EVENT, STATUS
from schemas.records import CameraStatus, Event, Status
from streams.alerts.alert import Alert
from streams.alerts.rules import Rules
from streams.broker import free_port
from tests.brokers import end, wait_until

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


def rules_of(text):
    return Rules.model_validate(tomllib.loads(text))


def publish(settings, records):
    topics = {Event: (settings.topics.events, EVENT), Status: (settings.topics.status, STATUS)}
    messages = [
        {"topic": topics[type(record)][0], "key": record.zone, "value": topics[type(record)][1].encode(record)}
        for record in records
    ]
    deliver(make_producer(settings), messages)


class Receiver:
    """An HTTP server that can go down and come back. `answer(body)` gives the status code."""

    def __init__(self):
        self.port, self.requests, self.server = free_port(), [], None
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.answer = lambda body: 204

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.requests.append((self.headers, body))
                self.send_response(receiver.answer(json.loads(body)))
                self.send_header("Location", "/elsewhere")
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
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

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
