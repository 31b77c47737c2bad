"""The cameras, which follow the site file as it is edited."""

import logging
import threading
import time
from functools import partial
from pathlib import Path

from actionstream.service.jobs import CamerasJob, CameraState
from actionstream.service.link import Link, State
from producers.camera_group import CameraGroup
from producers.finder_choice import choose_finders, fetch_weights_for
from producers.publisher import Publisher
from producers.service import publish_until_signal
from schemas.settings import load_settings
from schemas.site import parse_site
from streams.edited_file import FileWatcher

log = logging.getLogger(__name__)

LOOK_S = 0.3  # between looks at the site file


def main(link: Link, job: CamerasJob) -> None:
    site, publisher = RunningSite(job), Publisher(load_settings())
    link.on_message = publisher.move_to

    def on_start() -> None:
        link.state = site.state
        link.report()
        if site.watcher:
            threading.Thread(target=site.follow, args=(site.watcher, link), daemon=True).start()

    publish_until_signal(site.group, publisher, on_start, ends_with_files=False)


class RunningSite:
    def __init__(self, job: CamerasJob) -> None:
        # After a restart of this process, a file that has been played is not played again.
        self._finished = [each.camera for each in job.cameras if each.finished]
        cameras = choose_finders([each.camera for each in job.cameras if not each.finished])
        fetch_weights_for(cameras)
        self.group = CameraGroup(cameras)
        self.watcher = FileWatcher(job.site, job.text) if job.site else None

    def state(self) -> State:
        cameras = [CameraState(camera, finished=True) for camera in self._finished]
        for member in self.group.members:
            finished = member.done.is_set() and not (member.stop.is_set() or member.failure)
            cameras.append(CameraState(member.camera, member.problem, finished))
        state: State = {"problem": None, "cameras": cameras}
        if watcher := self.watcher:
            digest = watcher.tried and watcher.tried.sha256
            state |= {"text": watcher.text, "sha256": digest, "refused": watcher.refusal}
        return state

    def follow(self, watcher: FileWatcher, link: Link) -> None:
        while True:
            was_refused = watcher.refusal
            if watcher.apply_edit(partial(self._change, watcher.file.path)):
                if watcher.refusal:
                    log.warning("the site file is refused, and the cameras go on as they were: %s", watcher.refusal)
                elif was_refused:
                    log.warning("%s is in force again", watcher.file.path)
                link.report()
            time.sleep(LOOK_S)

    def _change(self, path: Path, text: str) -> None:
        cameras = choose_finders(parse_site(text, path, may_be_empty=True))
        before = {str(each.camera): each.camera for each in self.state()["cameras"]}
        fetch_weights_for(camera for camera in cameras if camera not in before.values())
        self.group.change([camera for camera in cameras if camera not in self._finished])
        self._finished = [camera for camera in self._finished if camera in cameras]
        for camera in cameras:
            if (former := before.pop(str(camera), None)) != camera:
                log.warning("camera %s is %s", camera, "changed" if former else "added")
        for name in before:
            log.warning("camera %s is removed", name)
