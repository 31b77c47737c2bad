"""Small videos whose content is known exactly: an upright block that crosses a textured room at a steady speed."""

from fractions import Fraction

import av
import cv2
import numpy as np

from producers.extraction import ORIGIN_US, file_records
from schemas.frames import Frames
from schemas.site import lone_camera

SIZE = (160, 120)
ENTERS_S = 0.7
HEIGHT, WIDTH = 0.6, 0.2  # in picture heights, as all places here
_ROOM = cv2.resize(np.random.default_rng(0).integers(150, 200, (12, 16, 3), np.uint8), (640, 480))


def left_at(time_s):
    return 0.1 + 0.2 * (4 - abs((time_s - ENTERS_S) % 8 - 4))


def scene(time_s, size=SIZE, empty=False):
    image = _ROOM.copy()
    if time_s >= ENTERS_S and not empty:
        left = round(left_at(time_s) * 480)
        image[120 : 120 + round(HEIGHT * 480), left : left + round(WIDTH * 480)] = (70, 20, 30)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def film(path, times_s=None, size=SIZE, codec="libx264", pixels="yuv420p", draw=scene, prepare=None, **options):
    """The declared rate is always 25, whatever the timestamps say."""
    with av.open(str(path), "w", options=options) as file:
        quick = {"preset": "ultrafast", "g": "10", "crf": "16"} if codec == "libx264" else {"qmax": "2"}
        stream = file.add_stream(codec, 25, quick, width=size[0], height=size[1], pix_fmt=pixels)
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for time_s in np.arange(0, 3, 1 / 15) if times_s is None else times_s:
            frame = av.VideoFrame.from_ndarray(draw(time_s, size), format="bgr24")
            frame.pts, frame.time_base = round(time_s * 1000), Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def records_of(path):
    return list(file_records(lone_camera(path)))


def assert_follows_block(records, until_s=2.7):
    """The silhouettes are where the block was at their times, and of its shape."""
    frames = Frames.of(records)
    times_s = (frames.times_us - ORIGIN_US) / 1e6
    assert ENTERS_S <= times_s[0] + 0.001 < ENTERS_S + 0.6
    assert times_s[-1] >= until_s
    expected = [(left_at(time_s), 0.25, WIDTH, HEIGHT) for time_s in times_s]
    assert np.abs(frames.boxes - expected).max() < 0.04
    assert abs(records[-1].aspect - 4 / 3) < 0.02


def write_site(folder, **sources):
    tables = [f"[zones.hall.cameras.{name}]\nsource = '''{source}'''\n" for name, source in sources.items()]
    (folder / "site.toml").write_text("\n".join(tables), encoding="utf-8")
    return folder / "site.toml"
