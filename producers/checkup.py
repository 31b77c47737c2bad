"""Tries a camera for a few seconds, and says what a user should know of it."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

import cv2
import numpy as np

from producers.kafka import connect
from producers.pipeline import Pipeline
from producers.sources.connection import CameraLost, Connection
from producers.sources.files import VideoFile, open_file
from producers.sources.live import StillnessTimer
from producers.sources.picture import Picture
from producers.vision.picture import Frame
from producers.vision.pose.orientation import needed_rotation_deg
from schemas.errors import UserError
from schemas.records import SECOND_US
from schemas.settings import load_settings
from schemas.site import Camera, CameraSettings

MAX_AT_ONCE = 32
LIVE_S = 4.0
FILE_S = 20.0
PICTURE_HEIGHT = 480
MAX_NAME_BYTES = 100  # of a zone or a camera in a file's name, which may have 255 in all
ROTATION_SAMPLES, MAX_SAMPLE_STEP_S = 8, 0.7  # frames in which it looks for the way up
LEAST_FPS = 4.5  # 5, less what a few seconds can mismeasure
LEAST_BODY = 0.15  # of the picture's height

_BODY, _INCLUDED, _EXCLUDED = (0, 220, 0), (255, 160, 0), (0, 0, 255)
_AREA = (0, 220, 255)


@dataclass
class Checkup:
    camera: Camera
    failure: str | None = None
    size: tuple[int, int] = (0, 0)
    fps: float = 0
    states: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    view: np.ndarray | None = None  # BGR: the moment when the subject looked largest

    def describe(self, view: Path | None) -> str:
        if self.failure:
            return f"{self.camera}: FAILED: {self.failure}"
        seen = self.states["person"] / self.states.total()
        subject = f"somebody in view {seen:.0%} of the time" if seen else "nobody in view"
        line = f"{self.camera}: ok, {self.size[0]}x{self.size[1]}, {self.fps:.1f} fps, {subject}, picture in {view}"
        return "\n".join([line, *(f"  problem: {problem}" for problem in self.problems)])

    def save_view(self, path: Path) -> Path | None:
        if self.view is None:
            return None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(cv2.imencode(".png", self.view)[1].tobytes())
        except OSError as error:
            raise UserError(f"cannot write the picture {path}: {error.strerror}") from None
        return path


def picture_names(cameras: Sequence[Camera]) -> list[str]:
    """ZONE.CAMERA.png, with a hash added where a name had to be changed or two could be taken for one."""

    def clean(name: str) -> str:
        return re.sub(r"[^\w -]", "_", name).encode()[:MAX_NAME_BYTES].decode(errors="ignore")

    stems = [f"{clean(camera.zone)}.{clean(camera.name)}" for camera in cameras]
    folded = [unicodedata.normalize("NFKD", stem).casefold() for stem in stems]  # as macOS and Windows compare them
    uses, names = Counter(folded), []
    for camera, stem, key in zip(cameras, stems, folded, strict=True):
        if uses[key] > 1 or stem != f"{camera.zone}.{camera.name}":
            stem += "." + hashlib.sha256(f"{camera.zone}\0{camera.name}".encode()).hexdigest()[:8]
        names.append(f"{stem}.png")
    return names


def check_site(
    cameras: Sequence[Camera], folder: Path, seconds: float | None, broker: bool, say: Callable[[str], None]
) -> bool:
    """Whether everything works. The cameras run together, as they will in use."""
    cv2.setNumThreads(1)
    working = True
    with ThreadPool(min(len(cameras), MAX_AT_ONCE) + 1) as pool:  # its threads do not hold up Ctrl-C
        broker_check = pool.apply_async(_check_broker) if broker else None
        checkups = pool.imap(partial(check_camera, seconds=seconds), cameras)
        for checkup, name in zip(checkups, picture_names(cameras), strict=True):
            say(checkup.describe(checkup.save_view(folder / name)))
            working &= checkup.failure is None
        if broker_check:
            reached, line = broker_check.get()
            say(line)
            working &= reached
    return working


def _check_broker() -> tuple[bool, str]:
    try:
        settings = load_settings()
        connect(settings)
    except UserError as error:
        return False, f"broker: FAILED: {error}"
    return True, f"broker: ok, at {settings.broker}"


def check_camera(camera: Camera, seconds: float | None = None) -> Checkup:
    checkup = Checkup(camera)
    try:
        live = camera.address.live
        _examine(checkup, pictures_of(camera), seconds or (LIVE_S if live else FILE_S))
        if not live and isinstance(file := open_file(camera), VideoFile) and file.is_truncated():
            checkup.problems.append("the file is truncated")
    except CameraLost as error:
        checkup.failure = f"{camera.address}: {error}"
    except UserError as error:
        checkup.failure = str(error)
    return checkup


def pictures_of(camera: Camera) -> Iterable[Picture]:
    """Of one connection, or of a file."""
    return _live_pictures(camera) if camera.address.live else open_file(camera)


def _live_pictures(camera: Camera) -> Iterator[Picture]:
    with closing(Connection(camera)) as connection:
        while True:
            yield from connection.read()


def _examine(checkup: Checkup, pictures: Iterable[Picture], seconds: float) -> None:
    camera = checkup.camera
    pipeline, stillness = Pipeline(camera), StillnessTimer()
    times_us: list[int] = []
    samples: list[Frame] = []
    tallest = still_s = dropped = crowded = damaged = 0.0
    for picture in pictures:
        assert picture.frame is not None
        times_us.append(picture.time_us)
        damaged += picture.damaged
        pipeline.look(picture.time_us, picture)
        sighting = pipeline.sighting
        checkup.size = picture.frame.width, picture.frame.height
        checkup.states[sighting.state] += 1
        still_s, dropped, crowded = stillness.still_s(picture), dropped + picture.dropped, crowded + sighting.crowded
        if sighting.silhouette and sighting.silhouette.box[3] > tallest:
            tallest, checkup.view = sighting.silhouette.box[3], _draw(pipeline, camera.settings)
        due_us = times_us[0] + len(samples) * min(seconds / ROTATION_SAMPLES, MAX_SAMPLE_STEP_S) * SECOND_US
        if picture.time_us >= due_us and not picture.damaged and len(samples) < 2 * ROTATION_SAMPLES:
            samples += filter(None, [pipeline.extractor.frame])
        if picture.time_us - times_us[0] >= seconds * SECOND_US:
            break
    if checkup.view is None:
        checkup.view = _draw(pipeline, camera.settings)
    # A live stream starts with a burst of frames that were waiting.
    steps_s = np.diff([t for t in times_us if t >= times_us[0] + camera.address.live * SECOND_US / 4]) / SECOND_US
    checkup.fps = len(steps_s) / steps_s.sum() if steps_s.sum() else 0
    video, dark = camera.settings.input == "video", np.median(pipeline.extractor.picture(160, 120)) < 24
    abstaining = checkup.states["abstaining"]
    still = camera.address.live and still_s >= seconds - 1 > 0
    advice = '; try transport = "tcp"' if camera.settings.transport == "udp" else ""
    turn_deg = needed_rotation_deg(samples) if video and camera.settings.finder == "learned" else 0
    pose = "upside down" if turn_deg == 180 else "on their sides"
    rotate_deg = (camera.settings.rotate + turn_deg) % 360
    findings = {
        f"people appear {pose}; if they were standing, set rotate = {rotate_deg}": turn_deg > 0,
        "under 5 frames a second is too few for quick actions": checkup.fps < LEAST_FPS,
        f"it paused for {steps_s.max(initial=0):.1f} s": steps_s.max(initial=0) > 1,
        f"this machine is too slow for it and dropped {dropped:.0f} frames; try a smaller stream": dropped > 0,
        f"{damaged:.0f} of {len(times_us)} frames were smeared by lost data{advice}": damaged > 0,
        "its picture never changed; if somebody moved in view, it is frozen": video and still,
        'its picture is nearly black; if it shows silhouettes, set input = "silhouettes"': video and dark,
        'its picture is not white on black; set input = "video"': not (video or dark),
        "its picture changes too much to be trusted; is the camera fixed?": abstaining > len(times_us) / 2,
        "more than one body is in view": crowded > len(times_us) / 4,
        f"the subject fills only {tallest:.0%} of the picture's height": 0 < tallest < LEAST_BODY,
    }
    checkup.problems += [finding for finding, found in findings.items() if found]
    checkup.problems += _unmet_settings(camera, checkup.size)


def _unmet_settings(camera: Camera, size: tuple[int, int]) -> Iterator[str]:
    settings = camera.settings
    if camera.address.kind != "device":
        if settings.size or settings.format:
            yield "`size` and `format` have no effect, since it is not a USB camera"
    elif settings.size not in (None, f"{size[0]}x{size[1]}"):  # Linux drivers silently choose the nearest
        yield f"it does not offer the size {settings.size}"


def _draw(pipeline: Pipeline, settings: CameraSettings) -> np.ndarray:
    size = (round(PICTURE_HEIGHT * pipeline.extractor.aspect), PICTURE_HEIGHT)
    view, body = pipeline.extractor.picture(*size), pipeline.extractor.mask(*size)
    view[body > 0] = view[body > 0] // 2 + np.array(_BODY, np.uint8) // 2
    for polygons, colour in ((settings.include, _INCLUDED), (settings.exclude, _EXCLUDED)):
        for polygon in polygons:
            cv2.polylines(view, [np.rint(np.array(polygon) * size).astype(np.int32)], True, colour, 2)
    for name, polygon in settings.areas.items():
        corners = np.rint(np.array(polygon) * size).astype(np.int32)
        cv2.polylines(view, [corners], True, _AREA, 2)
        cv2.putText(view, name, np.add(corners.min(axis=0), (4, 16)).tolist(), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _AREA)
    return view
