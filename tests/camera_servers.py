"""Cameras on loopback: an MJPEG server that misbehaves on request, and a real RTSP server."""

import base64
import hashlib
import itertools
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import pytest

from streams.broker import free_port
from tests.brokers import wait_until
from tests.footage import SIZE, scene

PASSWORD = "se$ame@/#?&% 1"  # mediamtx cannot take a colon
FPS = 10


class MjpegCamera(ThreadingHTTPServer):
    """Set `mode` to play, hang, freeze, drop or garbage."""

    daemon_threads = True

    def __init__(self, fps=FPS, part="--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n"):
        super().__init__(("127.0.0.1", 0), _MjpegHandler)
        self.part = part
        self.mode, self.fps, self.started_s, self.opened_s = "play", fps, None, []
        self.url = f"http://admin:{PASSWORD}@127.0.0.1:{self.server_port}/video"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.mode = "drop"
        self.shutdown()
        self.server_close()


class _MjpegHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode():
            self._head(401, "WWW-Authenticate", 'Basic realm="camera"')
            return
        camera.opened_s.append(time.monotonic())
        camera.started_s = camera.started_s or time.time()
        self._head(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
        with suppress(OSError):
            while (mode := camera.mode) != "drop":
                image = scene(2 if mode == "freeze" else time.time() - camera.started_s)
                if mode != "freeze":
                    image[0, :8] = time.time() * 100 % 255  # as a sensor's noise would
                data = bytes(2000) if mode == "garbage" else cv2.imencode(".jpg", image)[1].tobytes()
                if mode != "hang":
                    self.wfile.write(camera.part.format(len(data)).encode() + data + b"\r\n")
                time.sleep(1 / camera.fps - time.time() % (1 / camera.fps))

    def _head(self, status, name, value):
        self.send_response(status)
        self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class RtspCamera:
    """mediamtx, with a password for readers, and a thread that feeds it H.264."""

    def __init__(self, folder):
        if not shutil.which("mediamtx"):
            pytest.skip("needs the RTSP server mediamtx")
        self.port, self._folder = free_port(), folder
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.port}/hall"
        hashed = "sha256:" + base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": hashed, "permissions": [{"action": "read"}]},
        ]
        config = {"rtspAddress": f"127.0.0.1:{self.port}", "rtspTransports": ["tcp"], "authInternalUsers": users}
        off = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        (folder / "mediamtx.yml").write_text(json.dumps(config | off | {"logLevel": "warn", "paths": {"hall": {}}}))

    def __enter__(self):
        self.process = subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=self._folder)
        self._stop, feeding = threading.Event(), threading.Event()
        self._feeder = threading.Thread(target=self._feed, args=(feeding,), daemon=True)
        try:
            wait_until(self._listening, 30)
            self._feeder.start()
            assert feeding.wait(30)
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self._stop.set()
        self.process.kill()
        self.process.wait()
        self._feeder.join(10)

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _feed(self, feeding):
        url, options = f"rtsp://127.0.0.1:{self.port}/hall", {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(url, "w", format="rtsp", options=options) as out:
            quick = {"preset": "ultrafast", "tune": "zerolatency", "g": "5", "crf": "16"}
            stream = out.add_stream("libx264", FPS, quick, width=SIZE[0], height=SIZE[1])
            started_s = time.monotonic()
            for n in itertools.count():
                if self._stop.wait(started_s + n / FPS - time.monotonic()):
                    return
                frame = av.VideoFrame.from_ndarray(scene(n / FPS), format="bgr24")
                frame.pts, frame.time_base = n, Fraction(1, FPS)
                out.mux(stream.encode(frame))
                feeding.set()
