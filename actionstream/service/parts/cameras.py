"""The cameras, which follow the site file as it is edited."""

import hashlib
import logging
import threading
import time
from pathlib import Path

from actionstream.service.jobs import CamerasJob, CameraState
from actionstream.service.link import Link, State
from producers.camera_group import CameraGroup
from producers.finder_choice import choose_finders, fetch_weights_for
from producers.publisher import Publisher
from producers.service import publish_until_signal
from schemas.errors import UserError, error_text
from schemas.settings import load_settings
from schemas.site import Camera, read_site
from schemas.text import MAX_TEXT_BYTES

log = logging.getLogger(__name__)

LOOK_S = 0.3  # a file counts once two looks agree, so that none is read while an editor writes it


def main(link: Link, job: CamerasJob) -> None:
    site, publisher = RunningSite(job), Publisher(load_settings())
    link.on_message = publisher.move_to

    def on_start() -> None:
        link.state = site.state
        link.report()
        if job.site:
            threading.Thread(target=site.follow, args=(job.site, link), daemon=True).start()

    publish_until_signal(site.group, publisher, on_start, ends_with_files=False)


class RunningSite:
    def __init__(self, job: CamerasJob) -> None:
        # After a restart of this process, a file that has been played is not played again.
        self._finished = [each.camera for each in job.cameras if each.finished]
        cameras = choose_finders([each.camera for each in job.cameras if not each.finished])
        fetch_weights_for(cameras)
        self.group = CameraGroup(cameras)
        self._judged: tuple[str, int] | None = None
        self._refused: str | None = None

    def state(self) -> State:
        cameras = [CameraState(camera, finished=True) for camera in self._finished]
        for member in self.group.members:
            finished = member.done.is_set() and not (member.stop.is_set() or member.failure)
            cameras.append(CameraState(member.camera, member.problem, finished))
        digest = self._judged and self._judged[0]
        return {"problem": None, "cameras": cameras, "sha256": digest, "refused": self._refused}

    def follow(self, path: Path, link: Link) -> None:
        seen = _digest_of(path)
        while True:
            time.sleep(LOOK_S)
            before, seen = seen, _digest_of(path)
            # What a refused file lacked, such as a video or the weights, is looked for again when it is next saved.
            if seen == before and seen != self._judged:
                self._judge(path, seen)
                link.report()

    def _judge(self, path: Path, version: tuple[str, int]) -> None:
        try:
            self._change(choose_finders(read_site(path, may_be_empty=True)))
            if self._refused:
                log.warning("%s is in force again", path)
            self._refused = None
        except Exception as error:  # a plug-in can raise anything, and the other cameras must go on
            self._refused = error_text(error) if isinstance(error, UserError | OSError) else repr(error)
            log.warning("the site file is refused, and the cameras go on as they were: %s", self._refused)
        self._judged = version

    def _change(self, cameras: list[Camera]) -> None:
        before = {str(each.camera): each.camera for each in self.state()["cameras"]}
        fetch_weights_for(camera for camera in cameras if camera not in before.values())
        self.group.change([camera for camera in cameras if camera not in self._finished])
        self._finished = [camera for camera in self._finished if camera in cameras]
        for camera in cameras:
            if (former := before.pop(str(camera), None)) != camera:
                log.warning("camera %s is %s", camera, "changed" if former else "added")
        for name in before:
            log.warning("camera %s is removed", name)


def _digest_of(path: Path) -> tuple[str, int]:
    """With the time when it was saved."""
    try:
        with path.open("rb") as file:
            return hashlib.sha256(file.read(MAX_TEXT_BYTES)).hexdigest(), path.stat().st_mtime_ns
    except OSError:
        return "", 0
