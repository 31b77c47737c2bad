"""`FrameRecognizer`."""

import logging
import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import av
from numpy.typing import ArrayLike
from pydantic import ValidationError

from actionstream.api.actions import Actions
from actionstream.api.arguments import Names, names_of, user_errors
from actionstream.api.model_argument import ModelLike, model_of
from actionstream.api.pixels import FORMATS, Pixels, frame_of
from actionstream.offline.recognizing import actions_of
from models.engine import Engine
from producers.extraction import ORIGIN_US, merge
from producers.finder_choice import choose_finders, fetch_weights_for
from producers.pipeline import Pipeline, outage_between
from producers.sources.picture import MAX_RATE, OFFLINE_AFTER_US, Picture
from schemas.codec import LAST_TIME_US
from schemas.errors import UserError
from schemas.records import SECOND_US, Event, Features
from schemas.site import Camera, CameraSettings, Site
from schemas.text import explain

log = logging.getLogger(__name__)

MAX_LAG_US = SECOND_US // 2  # between cameras: with their records' own delay, it is within the join's grace period
MAX_OUTAGE_PICTURES = 240  # a minute's worth; the rest of a longer gap would change nothing
SOURCE_SETTINGS = {"source", "input", "transport", "certificate", "fps", "size", "format"}  # which do not apply here

Frame = ArrayLike | av.VideoFrame


class FrameRecognizer:
    """Finds actions in the pictures or masks of your own loop: `update` with each, and then `finish`.

    `pixels` is "rgb" (Pillow, imageio), "bgr" (OpenCV), "gray" or "mask". `cameras` are names, or a dict from each name
    to its settings as in a site file, such as {"north": {"azimuth_deg": 0}}. With `fps`, `update` needs no time. With
    `starts`, each action also comes when it begins, with `end_s` None.
    """

    @user_errors()
    def __init__(
        self,
        pixels: Pixels,
        model: ModelLike | None = None,
        *,
        fps: float | None = None,
        cameras: Names | Mapping[str, Mapping[str, Any]] = "camera",
        zone: str = "live",
        finder: str | None = None,
        starts: bool = False,
    ) -> None:
        self._pixels = str(pixels).strip().lower().replace("grey", "gray")
        if self._pixels not in FORMATS:
            raise UserError(f"`pixels` is one of {', '.join(FORMATS)}, not {pixels!r}")
        if fps is not None and not 1 <= fps <= MAX_RATE:
            raise UserError(f"`fps` is from 1 to {MAX_RATE}, not {fps}")
        self._engine = Engine(model_of("starter" if model is None else model))
        chosen = choose_finders(_cameras(zone, cameras, "silhouettes" if self._pixels == "mask" else "video"), finder)
        fetch_weights_for(chosen)
        self._pipelines = {camera.name: Pipeline(camera) for camera in chosen}
        self._fps, self._starts = fps, starts
        self._updates = 0
        self._last_us: dict[str, int] = {}  # of each camera's latest picture
        self._warned_of_gap = self._finished = False

    def update(self, frame: Frame | Mapping[str, Frame], time_s: float | None = None) -> Actions:
        """The actions that have just ended. For several cameras, give a dict with the pictures of any of them.

        `time_s` is when they were taken, in seconds from any zero. A call that is refused changes nothing.
        """
        if self._finished:
            raise UserError("`finish` has been called: make a new FrameRecognizer for more pictures")
        frames = self._frames(frame)
        time_us = self._time_us(time_s, frames)
        self._updates += 1
        records = [self._records(name, Picture(time_us, each)) for name, each in frames.items()]
        return self._actions(self._engine.process(merge(records)))

    def finish(self) -> Actions:
        """The pictures are over: gives the actions that were still open or undecided."""
        self._finished = True
        records = merge([pipeline.close() for pipeline in self._pipelines.values()])
        return self._actions(self._engine.process(records) + self._engine.finish())

    def _frames(self, given: Frame | Mapping[str, Frame]) -> dict[str, av.VideoFrame]:
        known = ", ".join(self._pipelines)
        if not isinstance(given, Mapping):
            if len(self._pipelines) > 1:
                raise UserError(f"expected a dict with a picture for any of {known}, but received one picture")
            return {name: frame_of(given, self._pixels) for name in self._pipelines}
        frames = {}
        for key, picture in given.items():
            if (name := str(key)) not in self._pipelines:
                raise UserError(f"there is no camera {name!r}; the cameras are {known}")
            try:
                frames[name] = frame_of(picture, self._pixels)
            except UserError as error:
                raise UserError(f"camera {name}: {error}") from None
        return frames

    def _time_us(self, time_s: float | None, cameras: Iterable[str]) -> int:
        if time_s is None:
            if self._fps is None:
                raise UserError("give `time_s` to each `update`, or `fps` to FrameRecognizer")
            time_s = self._updates / self._fps
        if not (
            math.isfinite(time_s) and 0 <= (time_us := round(float(time_s) * SECOND_US)) < LAST_TIME_US - ORIGIN_US
        ):
            raise UserError(f"expected `time_s` in seconds, from 0 up, but received {time_s}")
        for name in cameras:
            if time_us <= self._last_us.get(name, -1):
                last_s = self._last_us[name] / SECOND_US
                raise UserError(f"`time_s` must increase, but camera {name} has {time_s} after {last_s}")
        if (lag_us := max(self._last_us.values(), default=0) - time_us) > MAX_LAG_US:
            raise UserError(
                f"this picture is {lag_us / SECOND_US:.2f} s behind another camera's, and the limit is "
                f"{MAX_LAG_US / SECOND_US} s: give all cameras' pictures in the order of their times"
            )
        return time_us

    def _records(self, name: str, picture: Picture) -> list[Features]:
        last_us, self._last_us[name] = self._last_us.get(name, picture.time_us), picture.time_us
        if picture.time_us - last_us > OFFLINE_AFTER_US and not self._warned_of_gap:
            self._warned_of_gap = True
            gap_s = (picture.time_us - last_us) / SECOND_US
            log.warning(
                "camera %s gave no picture for %g s, so it counts as offline; `time_s` is in seconds", name, gap_s
            )
        pipeline, records = self._pipelines[name], []
        for each in (*islice(outage_between(last_us, picture.time_us), MAX_OUTAGE_PICTURES), picture):
            if seen := pipeline.look(ORIGIN_US + each.time_us, each):
                records += pipeline.pack(seen)
        return records

    def _actions(self, events: list[Event]) -> Actions:
        return Actions(actions_of(events, "", ORIGIN_US, self._starts))


def _cameras(zone: str, given: Names | Mapping[str, Mapping[str, Any]], input: str) -> list[Camera]:
    settings = given if isinstance(given, Mapping) else {name: {} for name in names_of(given) or []}
    for name, each in settings.items():
        if not isinstance(each, Mapping):
            raise UserError(f"camera {name}: expected a dict of settings, but received {type(each).__name__}")
        if unused := SOURCE_SETTINGS & each.keys():
            raise UserError(f"camera {name}: `{min(unused)}` has no effect on pictures that you supply")
    tables = {str(name): {**each, "source": "-", "input": input} for name, each in settings.items()}
    try:
        site = Site.model_validate({"zones": {zone: {"cameras": tables}}})
    except ValidationError as error:
        raise UserError(explain(error, [CameraSettings])) from None
    return [Camera(name, *camera) for name, each in site.zones.items() for camera in each.cameras.items()]
