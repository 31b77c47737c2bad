"""Cameras on loopback: HTTP servers that misbehave on request, and a real RTSP and RTMP server."""

import base64
import hashlib
import itertools
import json
import shutil
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote
from urllib.request import parse_http_list, parse_keqv_list

import av
import cv2
import pytest

from producers.sources.connection import Connection
from schemas.site import Camera, CameraSettings
from streams.broker import free_port
from tests.brokers import is_listening, wait_until
from tests.footage import SIZE, scene

PASSWORD = "se$ame@/#?&% 1"  # mediamtx cannot take a colon
FPS = 10


class Certificate(NamedTuple):
    file: str
    key: str
    fingerprint: str  # as OpenSSL prints it


def make_certificate(folder, name, host="IP:127.0.0.1", authority=None, kind="ec -pkeyopt ec_paramgen_curve:P-256"):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    file, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    command = ["openssl", "req", "-x509", "-newkey", *kind.split(), "-nodes"]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName={host}", "-out", file, "-keyout", key]
    command += (
        ["-CA", authority.file, "-CAkey", authority.key]
        if authority
        else ["-addext", "keyUsage=keyCertSign,digitalSignature"]
    )
    subprocess.run(command, check=True, capture_output=True)
    shown = subprocess.check_output(["openssl", "x509", "-in", file, "-noout", "-fingerprint", "-sha256"], text=True)
    return Certificate(file, key, shown.strip())


class HttpCamera(ThreadingHTTPServer):
    """Calls `answer(handler)` for each request that has the password. `login` is basic, digest or None."""

    daemon_threads = True

    def __init__(self, answer, login="basic", certificate=None, old_cipher=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.login, self.mode, self.started_s = answer, login, "play", None
        self.opened_s, self.authorizations = [], []
        self.url = f"http{'s' if certificate else ''}://admin:{PASSWORD}@127.0.0.1:{self.server_port}/video"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            if old_cipher:
                context.set_ciphers(f"{old_cipher}:@SECLEVEL=0")
                context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.load_cert_chain(certificate.file, certificate.key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.mode = "drop"
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        if not isinstance(sys.exception(), OSError):  # clients hang up
            super().handle_error(*arguments)

    def picture(self, suffix=".jpg"):
        image = scene(2 if self.mode == "still" else time.time() - self.started_s)
        if self.mode != "still":
            image[0, :8] = time.time() * 100 % 255  # as a sensor's noise would
        return cv2.imencode(suffix, image)[1].tobytes()


class MjpegCamera(HttpCamera):
    """Set `mode` to play, hang, still, drop or garbage."""

    def __init__(
        self,
        fps=FPS,
        part="--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
        kind="multipart/x-mixed-replace; boundary=frame",
        **options,
    ):
        self.fps, self.part, self.kind = fps, part, kind
        super().__init__(self._stream, **options)

    def _stream(self, handler):
        handler.head(200, {"Content-Type": self.kind})
        while (mode := self.mode) != "drop":
            data = bytes(2000) if mode == "garbage" else self.picture()
            if mode != "hang":
                handler.wfile.write(self.part.format(len(data)).encode() + data + b"\r\n")
            time.sleep(1 / self.fps - time.time() % (1 / self.fps))


def snapshot(handler):
    handler.send(handler.server.picture(), {"Content-Type": "image/jpeg"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        camera = self.server
        camera.authorizations.append(self.headers["Authorization"])
        if not self._logged_in(self.headers["Authorization"] or ""):
            extra = ', nonce="n", qop="auth"' if camera.login == "digest" else ""
            self.send(b"", {"WWW-Authenticate": f'{camera.login.title()} realm="camera"{extra}'}, 401)
            return
        camera.opened_s.append(time.monotonic())
        camera.started_s = camera.started_s or time.time()
        camera.answer(self)

    def _logged_in(self, given):
        if self.server.login != "digest":
            return not self.server.login or given == "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        if not given.startswith("Digest "):
            return False
        fields = parse_keqv_list(parse_http_list(given.removeprefix("Digest ")))
        secret, request = _md5(f"admin:camera:{PASSWORD}"), _md5(f"GET:{self.path}")
        return fields["response"] == _md5(f"{secret}:n:{fields['nc']}:{fields['cnonce']}:auth:{request}")

    def head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = "Content-Length" not in headers

    def send(self, body, headers=(), status=200):
        self.head(status, {"Content-Length": len(body), **dict(headers)})
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _md5(text):
    return hashlib.md5(text.encode()).hexdigest()


class RtspCamera:
    """mediamtx, with a password for readers, and a thread that feeds it H.264.

    With a certificate it serves `urls["rtsps"]` and `urls["rtmps"]` too.
    """

    def __init__(self, folder, certificate=None):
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
        if certificate:
            ports = {"rtsps": free_port(), "rtmps": free_port()}
            self.urls = {
                "rtsps": f"rtsps://admin:{PASSWORD}@127.0.0.1:{ports['rtsps']}/hall",
                "rtmps": f"rtmps://127.0.0.1:{ports['rtmps']}/hall?user=admin&pass={quote(PASSWORD, safe='')}",
            }
            del off["rtmp"]
            config |= {f"{scheme}Address": f"127.0.0.1:{port}" for scheme, port in ports.items()}
            for name, encryption in (("rtsp", "optional"), ("rtmp", "strict")):
                config |= {f"{name}Encryption": encryption, f"{name}ServerKey": certificate.key}
                config[f"{name}ServerCert"] = certificate.file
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
        return is_listening(self.port)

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


def pictures_of(source, count=5, **settings):
    """The first pictures of one connection. Raises CameraLost."""
    pictures = []
    with closing(Connection(Camera("hall", "north", CameraSettings(source=source, **settings)))) as connection:
        while len(pictures) < count:
            pictures += connection.read()
    return pictures
