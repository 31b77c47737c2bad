import base64
from dataclasses import replace

import numpy as np

from actionstream.web.zones import Zones
from schemas.frames import Frames
from schemas.records import CameraStatus, Status
from schemas.site import Camera, CameraSettings
from tests.actionstream.web.stage import moved, scene

CAMERAS = [CameraStatus("cam1", "person", 0, 0, 0, 0, 0), CameraStatus("cam2", "wrong_clock", 180, 300, 0, 0, 0)]
STATUS = Status("hall", 1, False, True, False, 0.5, "clap", {"clap": 0.9}, 90, "abc", CAMERAS)


def summary(zones, now_s):
    [zone] = zones.overview(now_s)
    return zone["state"], zone["action"], len(zone["troubles"])


def test_a_zone_tells_a_missing_worker_from_missing_cameras():
    zones = Zones()
    zones.add_records(scene()[:2], 0)
    assert summary(zones, 0) == ("starting", None, 0)
    zones.add_statuses([STATUS], 1, STATUS.time_us)
    assert summary(zones, 1) == ("present", "clap", 1)
    for now_s in (4, 8, 12):
        zones.add_records(scene()[:2], now_s)
    assert summary(zones, 12) == ("no_worker", None, 0)
    assert summary(zones, 30) == ("offline", None, 2)
    assert [camera["state"] for camera in zones.detail("hall", 0, 30)["cameras"]] == ["silent", "silent"]


def test_a_zone_that_is_behind_shows_no_action_unless_its_grace_explains_it():
    for grace_ms, expected in ((1000, ("behind", None, 1)), (10_000, ("present", "clap", 1))):
        zones = Zones()
        zones.add_records(moved(scene()[:2], 0, grace_ms=grace_ms), 0)
        zones.add_statuses([STATUS], 0, STATUS.time_us + 8_000_000)
        assert summary(zones, 0) == expected


def test_the_site_file_says_which_cameras_are_missed():
    zones, (one, two) = Zones(), (Camera("hall", name, CameraSettings(source="0")) for name in ("cam1", "cam2"))
    zones.plan([one, two], 0)
    assert [summary(zones, now_s) for now_s in (0, 20)] == [("starting", None, 2), ("offline", None, 2)]

    zones.add_records([scene()[0], replace(scene()[1], state="ended")], 20)
    zones.add_statuses([replace(STATUS, cameras=CAMERAS[:1])], 20, STATUS.time_us)
    assert summary(zones, 20) == ("present", "clap", 1)
    zones.plan([one], 20)
    assert summary(zones, 20) == ("present", "clap", 0)

    zones.note_cameras([{"zone": "hall", "name": "cam1", "finished": False, "problem": "wrong password"}])
    assert [each["cause"] for each in zones.overview(30)[0]["troubles"]] == ["wrong password"]
    zones.note_cameras([{"zone": "hall", "name": "cam1", "finished": True, "problem": None}])
    assert summary(zones, 30) == ("finished", None, 0)
    zones.note_cameras([])
    zones.plan([], 30)
    assert zones.overview(30) == []


def test_replays_finish_and_are_forgotten():
    zones = Zones()
    zones.add_records(moved(scene()[:8], 0, replayed=True), 0)
    zones.add_statuses([replace(STATUS, replayed=True)], 0, 10**15)
    assert summary(zones, 30) == ("finished", None, 0)
    assert {camera["state"] for camera in zones.detail("hall", 0, 30)["cameras"]} == {"ended"}
    zones.forget_old(1000)
    assert zones.overview(1000) == []


def test_sends_each_silhouette_once_and_only_for_the_zone_watched():
    zones = Zones()
    zones.add_records([*scene()[:4], *moved(scene()[:4], 0, zone="yard", camera="gate")], 0)
    first = zones.detail("hall", 0, 0)
    assert [view["camera"] for view in first["views"]] == ["cam1", "cam2"]
    assert zones.detail("hall", first["cursor"], 0)["views"] == []

    zones.add_records([scene()[4]] * 2, 0)
    [view] = zones.detail("hall", first["cursor"], 0)["views"]
    frames = Frames.of([scene()[4]])
    assert view["times_us"] == frames.times_us.tolist()
    assert np.array_equal(np.unpackbits(np.frombuffer(base64.b64decode(view["masks"]), np.uint8)), frames.masks.ravel())


def test_a_browser_that_falls_behind_skips_to_the_present():
    zones = Zones()
    zones.add_records(scene()[:80], 0)
    times_us = zones.detail("hall", 0, 0)["views"][0]["times_us"]
    assert scene()[79].start_us - 1_250_000 < times_us[0] < scene()[79].start_us < times_us[-1]
