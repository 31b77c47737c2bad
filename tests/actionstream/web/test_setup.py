"""From an empty `actionstream run` to an acknowledged fall, in a real browser."""

import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from streams.alerts.default_rules import DEFAULT_RULES
from tests.actionstream.web.browsing import PHONE, drag, go, press, sees, sees_movement
from tests.actionstream.web.stage import WholeSite
from tests.brokers import wait_until
from tests.streams.alerts.parts import Receiver


@pytest.fixture
def hook():
    yield (receiver := Receiver().start())
    receiver.stop()


def draw(page, button, corners):
    press(page, button)
    box = page.locator(".shapes").bounding_box()
    for x, y in corners:
        page.locator(".shapes").click(position={"x": box["width"] * x, "y": box["height"] * y})
    press(page, "Finish the shape")


def test_a_room_is_set_up_and_its_fall_is_acknowledged_with_no_file_edited(spawn, tmp_path, page, hook):
    site = WholeSite(spawn, tmp_path)
    page.goto(site.address)
    sees(page, "No camera yet")

    go(page, "Set-up")
    press(page, "Add a channel")
    page.get_by_label("Name").fill("desk")
    page.get_by_label("Kind").select_option("webhook")
    page.get_by_label("Address").fill(hook.url)
    press(page, "Save")
    press(page.locator("li", has_text="desk"), "Send a test")
    sees(page, "took the test message")

    press(page, "Add a rule")
    page.get_by_label("Name").fill("company")
    page.get_by_label("Alert when").select_option("people_above")
    page.get_by_label("Hours").fill("at night")
    press(page, "Save")
    expect(page.locator("dialog").get_by_role("alert")).to_contain_text("hours")
    page.get_by_label("Hours").fill("22:00-06:00")
    page.get_by_label("desk").check()
    press(page, "Save")
    sees(page, "There are more people than 2 · 22:00-06:00 · to desk")
    press(page.locator("li", has_text="on-floor"), "Edit")
    page.get_by_label("For at least", exact=True).fill("2,5")
    press(page, "Save")
    sees(page, "on the floor for 150 s")
    rules = (site.folder / "rules.toml").read_text()
    assert rules.startswith(DEFAULT_RULES.replace("on_floor_for_s = 60", "on_floor_for_s = 150"))
    assert tomllib.loads(rules)["rules"]["company"]["timezone"] == "Europe/Berlin"

    page.get_by_role("link", name="Add a camera").click()
    page.get_by_label("Zone").fill("bedroom")
    page.get_by_label("Camera", exact=True).fill("corner")
    page.get_by_label("Address").fill(str(site.video))
    page.get_by_text("More", exact=True).click()
    page.get_by_role("combobox", name="Picture").select_option("silhouettes")
    press(page, "Test")
    sees(page, "with somebody in view")
    press(page, "Show a picture")
    expect(page.get_by_alt_text("One picture from the camera")).to_be_visible()

    # Drawn while it is upside down, the shapes stay on their spots when it is turned back.
    for _ in range(2):
        press(page, "Turn")
    draw(page, "Draw an exclusion", [(0.97, 0.97), (0.9, 0.97), (0.97, 0.9)])
    draw(page, "Draw an area", [(0.05, 0.95), (0.2, 0.95), (0.2, 0.8)])
    page.keyboard.type("bed")
    page.get_by_label("lying here is no alarm").check()
    for _ in range(2):
        press(page, "Turn")
    drag(page, page.locator(".shapes").bounding_box(), (0.8, 0.2), (0.9, 0.15))
    press(page, "Save")
    sees(page, "bedroom / corner")
    zone = tomllib.loads((site.folder / "site.toml").read_text())["zones"]["bedroom"]
    camera = zone["cameras"]["corner"]
    assert (zone["resting"], "rotate" in camera) == (["bed"], False)
    corners = [value for corner in (*camera["areas"]["bed"], camera["exclude"][0][0]) for value in corner]
    assert corners == pytest.approx([0.95, 0.05, 0.8, 0.05, 0.9, 0.15, 0.03, 0.03], abs=0.01)

    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="1 alert").click()
    expect(page.locator(".alerts li")).to_contain_text("bedroomfall")
    press(page, "Play back")
    sees_movement(page)
    press(page.locator("dialog"), "Acknowledge")
    expect(page.locator("dialog")).to_contain_text("acknowledged from the page")
    press(page, "Close")
    sees(page, "No open alert")
    wait_until(lambda: [each["rule"] for each in hook.bodies] == ["test", "fall"])
    pictures = (b"\xff\xd8\xff\xe0", b"data:image")
    for path in filter(Path.is_file, site.folder.rglob("*")):
        with suppress(FileNotFoundError):  # the running site replaces its report
            assert not any(start in path.read_bytes() for start in pictures)
