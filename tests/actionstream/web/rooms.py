"""Stand-ins for a room's cameras and its worker, and for an alert process, whose state a test sets."""

import threading
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from actionstream.web.follower import now_us
from producers.kafka import deliver, make_producer
from schemas.codec import STATUS, checksum, encode_entry
from schemas.frames import Frames
from schemas.records import SECOND_US, WINDOW_US, CameraStatus, Status, SubjectStatus
from streams.alerts.alert import AlertChange
from streams.alerts.health import AlertsHealth
from tests.actionstream.web.stage import scene


def subject(number, **fields):
    usual = SubjectStatus(number, True, "standing", False, [], [], 0, None, None, 0)
    return replace(usual, **fields)


@cache
def _figure(place):
    """A track of the simulated figure, further to the right for each place."""
    record = [each for each in scene() if each.frame_count][16]
    frames = Frames.of([record])
    frames.boxes[:, 0] = 0.1 + 0.5 * place
    return replace(record.track(), frames=frames.pack(record.start_us))


class Room(threading.Thread):
    """Reports four times a second. `cameras` has each one's state, or None for one that sends nothing."""

    def __init__(self, settings, name, cameras=("north",), subjects=()):
        super().__init__(daemon=True)
        self.name, self.subjects, self.worker_runs, self.behind_s = name, list(subjects), True, 0
        self.cameras = dict.fromkeys(cameras, "person" if subjects else "empty")
        self._settings, self._stopping = settings, threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()

    def run(self):
        producer, topics = make_producer(self._settings), self._settings.topics
        while not self._stopping.wait((WINDOW_US - now_us() % WINDOW_US) / SECOND_US):
            end_us = now_us() // WINDOW_US * WINDOW_US
            for camera, state in self.cameras.items():
                if state:
                    producer.produce(topics.features, encode_entry(self._record(camera, state, end_us)), self.name)
            if self.worker_runs:
                producer.produce(topics.status, STATUS.encode(self._status(end_us)), self.name)
        producer.flush(10)

    def _record(self, camera, state, end_us):
        ids = [each.tracks.get(camera, each.subject) for each in self.subjects] if state == "person" else []
        tracks = [replace(_figure(at), id=id) for at, id in enumerate(ids)]
        times = {"start_us": end_us - WINDOW_US, "end_us": end_us, "sent_us": end_us, "appended_us": 0}
        own = {"zone": self.name, "camera": camera, "state": state, "person_since_us": 0, "checksum": checksum(tracks)}
        return replace(scene()[0], tracks=tracks, **times, **own)

    def _status(self, end_us):
        cameras = [CameraStatus(name, state or "silent", None, 0, 0, 0, 0) for name, state in self.cameras.items()]
        first = self.subjects[0] if self.subjects else subject(0)
        time_us, present = end_us - self.behind_s * SECOND_US, bool(self.subjects)
        status = Status(self.name, time_us, False, present, False, 0, first.action, {}, None, "abc", cameras)
        return replace(status, event_id=first.event_id, subjects=self.subjects)


def alert(id, zone, time_us, **fields):
    now, time = datetime.now(UTC), datetime.fromtimestamp(time_us / SECOND_US, UTC)
    usual = {"rule": "fall", "kind": "action", "severity": "critical", "action": "fall", "raised": now, "changed": now}
    usual["message"] = f"{zone}: fall, {time:%Y-%m-%d %H:%M:%S %Z}"
    return AlertChange(id=id, alert_id=id, zone=zone, time=time, source="rules", **usual | fields)


def report(settings, *changes, **health):
    """As an alert process does."""
    health = AlertsHealth(
        source="rules", rules_file="rules.toml", time=datetime.now(UTC), **{"open_alerts": 1} | health
    )
    messages = [
        {"topic": settings.topics.alerts, "key": each.zone, "value": each.model_dump_json()} for each in changes
    ]
    messages.append({"topic": settings.topics.alerts_status, "key": "rules", "value": health.model_dump_json()})
    deliver(make_producer(settings), messages)
