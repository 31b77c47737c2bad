"""Tests a camera, or takes one picture from it. A child process does the work, and nothing is written to a file."""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from producers.child_process import ChildProcess
from schemas.errors import UserError
from schemas.site import Camera

Answer = dict[str, Any]
Report = Callable[[Answer], None]

PICTURE_HEIGHT = 540


async def in_child(work: Callable[[Camera, Report], None], camera: Camera) -> Answer:
    """The child ends if the browser stops waiting."""
    with closing(ChildProcess()) as child:
        [answer] = await asyncio.to_thread(list[Answer], child.run(partial(work, camera), "trying the camera"))
        return answer


def examine(camera: Camera, report: Report) -> None:
    from producers.checkup import check_camera
    from producers.finder_choice import choose_finders, fetch_weights_for

    fetch_weights_for(cameras := choose_finders([camera]))
    checkup = check_camera(cameras[0], seconds=4)
    if checkup.failure:
        raise UserError(checkup.failure)
    somebody = checkup.states["person"] > 0
    report({"size": checkup.size, "fps": float(checkup.fps), "somebody": somebody, "problems": checkup.problems})


def take_picture(camera: Camera, report: Report) -> None:
    """Upright, as the finder gets it, so that what is drawn on it lies where the camera takes it to lie."""
    import cv2

    from producers.checkup import pictures_of
    from producers.sources.connection import CameraLost
    from producers.vision.picture import Frame, Shrinker, to_bgr

    try:
        picture = next((each for each in pictures_of(camera) if each.frame and not each.damaged), None)
    except CameraLost as error:
        raise UserError(f"{camera.address}: {error}") from None
    if not (picture and picture.frame):
        raise UserError(f"{camera.address} has no whole picture")
    shrinker = Shrinker(picture.frame, picture.frame.rotation - camera.settings.rotate, picture.pixel_aspect)
    upright = to_bgr(Frame(picture.frame, shrinker).read_detail(shrinker.whole))
    jpeg = cv2.imencode(".jpg", cv2.resize(upright, (round(PICTURE_HEIGHT * shrinker.aspect), PICTURE_HEIGHT)))[1]
    report({"picture": f"data:image/jpeg;base64,{b64encode(jpeg.tobytes()).decode()}", "aspect": shrinker.aspect})
