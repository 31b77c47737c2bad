"""What the page's tests share: made-up events, simulated cameras, and a running page."""

import json
import subprocess
import threading
import urllib.error
import urllib.parse
import urllib.request
from functools import cache

from actionstream.web.follower import now_us
from producers.kafka import deliver, make_producer
from producers.simulator import ORIGIN_US, perform, ring, simulate
from producers.simulator.video import write_video
from schemas.codec import EVENT, encode_entry
from schemas.recording import RecordingWriter
from schemas.records import SECOND_US, Event
from tests.brokers import end, wait_until
from tests.records import shifted


def event(number=0, **fields):
    start_us = fields.pop("start_us", ORIGIN_US + number * 10 * SECOND_US)
    usual = {
        "id": f"id{number}",
        "phase": "ended",
        "zone": "hall",
        "action": "clap",
        "end_us": start_us + 2 * SECOND_US,
    }
    usual |= {"detected_us": start_us + SECOND_US, "decided_us": start_us + 3 * SECOND_US, "confidence": 0.9}
    return Event(start_us=start_us, **(usual | {"cameras": ["cam1", "cam2"], "model": "0123456789abcdef"} | fields))


@cache
def scene(zone="hall"):
    """Twelve seconds of a figure, seen by two cameras."""
    return simulate(perform([("jumping_jacks", 12)], seed=1).cut(0, 12), ring(2), zone)


def moved(records, by_us, **fields):
    return [shifted(record, by_us, **fields) for record in records]


def write_recording(path, records):
    with RecordingWriter(path) as writer:
        for record in records:
            writer.write(record)


def send(settings, items):
    def message(item):
        if isinstance(item, Event):
            return {"topic": settings.topics.events, "key": item.zone, "value": EVENT.encode(item)}
        return {"topic": settings.topics.features, "key": item.zone, "value": encode_entry(item)}

    deliver(make_producer(settings), map(message, items))


class Cameras(threading.Thread):
    """Sends simulated records at their own pace, as if filmed from the next whole second."""

    def __init__(self, settings, records):
        super().__init__(daemon=True)
        self.origin_us = (now_us() // SECOND_US + 1) * SECOND_US
        self._settings, self._records = settings, moved(records, self.origin_us - ORIGIN_US, run_id=self.origin_us)
        self.stop = threading.Event()
        self.start()

    def run(self):
        producer = make_producer(self._settings)
        for record in self._records:
            if self.stop.wait((record.end_us - now_us()) / SECOND_US):
                break
            record.sent_us = now_us()
            producer.produce(self._settings.topics.features, encode_entry(record), record.zone)
        producer.flush(10)


class Site:
    """A running `actionstream web`."""

    def __init__(self, spawn, folder, *options):
        self.folder = folder
        self.process = spawn("web", "--port", "0", "--data", folder, *options, stdout=subprocess.PIPE)
        self.address = self.process.stdout.readline().strip()
        self.url, _, token = self.address.partition("?token=")
        self.signed = {"Authorization": f"Bearer {token}"}
        assert self.url.startswith("http://127.0.0.1:")
        self.port = urllib.parse.urlsplit(self.url).port

    def request(self, method, path, body=None, headers=None):
        """The status, the headers and the body."""
        headers = {"X-Actionstream": "1"} | self.signed if headers is None else headers
        data = None if body is None else json.dumps(body).encode()
        try:
            response = urllib.request.urlopen(urllib.request.Request(self.url + path, data, headers, method=method))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.headers, response.read()

    def get(self, path, **values):
        status, _, body = self.request("GET", f"api/{path}?{urllib.parse.urlencode(values)}")
        assert status == 200, body
        return json.loads(body)

    def connected(self):
        wait_until(lambda: self.get("overview")["broker"] == "connected", what="the page to reach the broker")
        return self

    def stop(self):
        end(self.process)


class WholeSite:
    """A running `actionstream run` that has no camera yet, and a video of a fall that can become one."""

    def __init__(self, spawn, folder):
        show = perform([("empty", 0.5), ("stand", 1), "fall"], seed=1)
        write_video(video := folder / "fall.mp4", show, ring(1)[0], "silhouettes")
        self.video, self.folder = video, folder / "data"
        self.process = spawn("run", "--port", "0", "--data", self.folder, stdout=subprocess.PIPE)
        self.address = self.process.stdout.readline().strip()
