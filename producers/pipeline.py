"""One camera's work: pictures, to sightings, to records."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from producers.areas import Areas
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
_BEHIND = (
    "camera %s is behind, so it looks less often and has dropped %d frames. "
    "If this goes on, give the machine fewer cameras, or smaller pictures"
)

log = logging.getLogger(__name__)


class _Seen(NamedTuple):
    """What the packer needs of one picture."""

    time_us: int
    sighting: Sighting
    aspect: float
    dropped: int
    run: int


class Pipeline:
    def __init__(self, camera: Camera) -> None:
        self._camera, self._run = camera, 0
        self._packers: dict[int, Packer] = {}  # of the run that is being packed
        self._start_run()

    def _start_run(self) -> None:
        settings = self._camera.settings
        self.extractor = Extractor(settings.input, settings.include, settings.exclude, settings.finder)
        self._areas, self.sighting = Areas(settings.areas, self._camera.resting), _OFFLINE
        self._run += 1
        self._last_us = -MIN_STEP_US
        self._dropped = self._report_us = self._reported = 0

    def run(self, pictures: Iterable[Picture], origin_us: int = 0, ahead: int = 1) -> Iterator[Features]:
        """It looks at `ahead` pictures before it packs them, which changes nothing but cost and delay."""
        seen = filter(None, (self.look(origin_us + picture.time_us, picture) for picture in pictures))
        bursts = iter(lambda: list(islice(seen, ahead)), [])
        for each in chain.from_iterable(bursts):
            yield from self.pack(each)
        yield from self.close()

    def pack(self, seen: _Seen) -> list[Features]:
        """The records that are complete once `look` has given this."""
        camera, records = self._camera, []
        if (packer := self._packers.get(seen.run)) is None:
            records = self.close()
            packer = Packer(camera.zone, camera.name, camera.settings.azimuth_deg, camera.grace_ms)
            self._packers[seen.run] = packer
        packer.aspect, packer.dropped = seen.aspect, seen.dropped
        return records + packer.add(seen.time_us, seen.sighting)

    def close(self) -> list[Features]:
        """The run's last records."""
        return self._packers.popitem()[1].close() if self._packers else []

    def look(self, time_us: int, picture: Picture) -> _Seen | None:
        """None if the picture follows the last one too closely, or the finder skips it."""
        if time_us < self._last_us - CLOCK_STEP_US:
            log.warning("camera %s: the clock was set back, so a new run starts", self._camera)
            self._start_run()
        frame = picture.frame
        self._dropped += picture.dropped + (frame is not None and time_us < self._last_us and self.sighting is _OFFLINE)
        if self._dropped > self._reported and time_us >= self._report_us:
            log.warning(_BEHIND, self._camera, self._dropped)
            self._reported, self._report_us = self._dropped, time_us + REPORT_DROPS_US
        if time_us - self._last_us < MIN_STEP_US:
            return None
        if frame is None:
            self.sighting = _OFFLINE
        else:
            rotation_deg = frame.rotation - self._camera.settings.rotate  # metadata is anticlockwise, `rotate` is not
            sighting = self.extractor.update(
                time_us, frame, rotation_deg, picture.pixel_aspect, picture.damaged, picture.concealed, picture.late
            )
            if sighting is None:
                return None
            self.sighting = self._areas.mark(sighting, self.extractor.aspect)
        self._last_us = time_us
        return _Seen(time_us, self.sighting, self.extractor.aspect, self._dropped, self._run)


def with_outages(pictures: Iterable[Picture]) -> Iterator[Picture]:
    """A file's pictures, with its gaps filled as a live camera's would be."""
    last_us = 0
    for picture in pictures:
        yield from outage_between(last_us, picture.time_us)
        last_us = picture.time_us
        yield picture


def outage_between(last_us: int, next_us: int) -> Iterator[Picture]:
    """The empty pictures that a live camera gives between two frames at these times."""
    if next_us - last_us > OFFLINE_AFTER_US:
        yield from (Picture(at_us, None) for at_us in range(last_us + 2 * WINDOW_US, next_us - MIN_STEP_US, WINDOW_US))
