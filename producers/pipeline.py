"""One camera's work: pictures, to sightings, to records."""

import logging
from collections.abc import Iterable, Iterator

from producers.packer import Packer
from producers.sighting import Sighting
from producers.sources.picture import OFFLINE_AFTER_US, Picture
from producers.vision import Extractor
from schemas.records import SECOND_US, WINDOW_US, Features
from schemas.site import Camera

MIN_STEP_US = 35_000  # frames closer than this add cost and no accuracy
CLOCK_STEP_US = 10 * SECOND_US
REPORT_DROPS_US = 60 * SECOND_US

_OFFLINE = Sighting("offline")

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._start_run()

    def _start_run(self) -> None:
        camera, settings = self._camera, self._camera.settings
        self.extractor = Extractor(settings.input, settings.include, settings.exclude)
        self.sighting = _OFFLINE
        self._packer = Packer(camera.zone, camera.name, settings.azimuth_deg, camera.grace_ms)
        self._last_us = -MIN_STEP_US
        self._report_us = self._reported = 0

    def run(self, pictures: Iterable[Picture], origin_us: int = 0) -> Iterator[Features]:
        for picture in pictures:
            yield from self.add(origin_us + picture.time_us, picture)
        yield from self._packer.close()

    def add(self, time_us: int, picture: Picture) -> list[Features]:
        records = []
        if time_us < self._last_us - CLOCK_STEP_US:
            log.warning("camera %s: the clock was set back, so a new run starts", self._camera)
            records = self._packer.close()
            self._start_run()
        packer, frame = self._packer, picture.frame
        packer.dropped += picture.dropped + (
            frame is not None and time_us < self._last_us and self.sighting is _OFFLINE
        )
        if packer.dropped > self._reported and time_us >= self._report_us:
            log.warning("camera %s has dropped %d frames that were too old to use", self._camera, packer.dropped)
            self._reported, self._report_us = packer.dropped, time_us + REPORT_DROPS_US
        if time_us - self._last_us < MIN_STEP_US:
            return records
        if frame is None:
            self.sighting = _OFFLINE
        else:
            self.sighting = self.extractor.update(time_us, frame, frame.rotation, picture.pixel_aspect)
            packer.aspect = self.extractor.aspect
        self._last_us = time_us
        return records + packer.add(time_us, self.sighting)


def with_outages(pictures: Iterable[Picture]) -> Iterator[Picture]:
    """A file's pictures, with its gaps filled as a live camera's would be."""
    last_us = 0
    for picture in pictures:
        if picture.time_us - last_us > OFFLINE_AFTER_US:
            gap = range(last_us + 2 * WINDOW_US, picture.time_us - MIN_STEP_US, WINDOW_US)
            yield from (Picture(time_us, None) for time_us in gap)
        last_us = picture.time_us
        yield picture
