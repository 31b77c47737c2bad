"""The page in a real browser."""

import csv

from playwright.sync_api import expect

from models.registry import starter_model
from producers.simulator import ORIGIN_US, perform, ring, simulate
from schemas.labels import Label, read_labels, write_labels
from schemas.model_file import read_model
from schemas.records import SECOND_US
from streams.topics.model_table import model_in_force
from tests.actionstream.web.stage import Cameras, Site, event, moved, scene, send, write_recording
from tests.brokers import wait_until

MARKUP = '<img src=x onerror="throw 1">&amp;'
LIT_PIXELS = """() => {
    const canvas = document.querySelector(".wall canvas");
    const pixels = canvas?.width ? canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data : [];
    return pixels.filter((value, at) => at % 4 === 3 && value > 127).length;
}"""


def sees_movement(page):
    areas = set()
    wait_until(lambda: areas.add(page.evaluate(LIT_PIXELS)) or len(areas - {0}) >= 3, what="a moving silhouette")


def mark(page, *spans):
    """With the keyboard alone."""
    for span in spans:
        for key, seconds in zip("io", span, strict=True):
            tenths = round((seconds - float(page.get_by_label("Position").input_value())) * 10)
            arrow = "ArrowRight" if tenths > 0 else "ArrowLeft"
            for press in [f"Shift+{arrow}"] * (abs(tenths) // 10) + [arrow] * (abs(tenths) % 10) + [key]:
                page.keyboard.press(press)
            page.evaluate("new Promise(requestAnimationFrame)")


def name_action(page, name):
    page.get_by_label("New action").fill(name)
    page.keyboard.press("Enter")


def test_watch_label_train_publish_and_roll_back(memory_kafka, start_worker, site, page):
    worker = start_worker(wait=False)
    page.goto(site.address)
    expect(page.get_by_text("No camera is reporting")).to_be_visible()
    wait_until(worker.healthy)

    room = Cameras(memory_kafka, simulate(perform([("empty", 120)]), ring(2, fps=4), "hall"))
    page.get_by_role("link", name="Teach").click()
    page.get_by_label("Person").fill("one")
    page.get_by_role("button", name="Start recording").click()
    expect(page.get_by_text("Recording hall")).to_be_visible()
    room.stop.set()
    room.join()

    show = perform([("jumping_jacks", 2.5)] * 5, seed=1, pause_s=(1.2, 1.4))
    records = simulate(show, ring(2), "hall")
    page.get_by_role("link", name="Live").click()
    expect(page.get_by_text("No action has been seen here yet")).to_be_visible()
    cameras = Cameras(memory_kafka, records)
    sees_movement(page)
    expect(page.locator(".zone tbody")).to_contain_text("jumping_jacks")
    cameras.join()

    page.get_by_role("link", name="Teach").click()
    page.get_by_role("button", name="Stop and label").click()
    name_action(page, "Star Jump")
    [recording] = (site.folder / "recordings").glob("one_hall_*.avro")
    offset_s = (cameras.origin_us - site.get("recording", name=recording.stem)["origin_us"]) / SECOND_US
    mark(page, *((label.start_s + offset_s, label.end_s + offset_s) for label in show.labels))
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    saved = read_labels(recording.with_suffix(".labels.csv"))
    assert [label.action for label in saved] == ["star jump"] * 5
    assert all(abs(a.start_s - b.start_s - offset_s) < 0.1 for a, b in zip(saved, show.labels, strict=True))

    page.get_by_role("link", name="Done").click()
    page.get_by_label("Options").fill("effort=0.2")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_text("100% right on data left out")).to_be_visible(timeout=280_000)
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("Workers switch without a restart")).to_be_visible()
    [trained] = map(read_model, (site.folder / "models").iterdir())

    page.get_by_role("link", name="Live").click()
    cameras = Cameras(memory_kafka, simulate(perform([("jumping_jacks", 3)], seed=1), ring(2), "hall"))
    expect(page.locator(".zone tbody")).to_contain_text("star jump")
    page.locator(".zone tbody").get_by_text("star jump").first.click()
    expect(page.locator(".detail")).to_contain_text(trained.id)
    sees_movement(page)
    cameras.join()

    page.get_by_role("link", name="Teach").click()
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator(".models li", has_text="Starter model")).to_contain_text("in use")
    assert model_in_force(memory_kafka, "hall").id == starter_model().id


def test_review_filters_pages_plays_and_exports(memory_kafka, site, page):
    odd = event(0, zone=MARKUP, action=MARKUP, replayed=True, start_us=ORIGIN_US + 2 * SECOND_US)
    send(memory_kafka, [odd, *moved(scene(), 0, zone=MARKUP, camera=MARKUP, replayed=True), *map(event, range(1, 61))])
    wait_until(lambda: site.get("summary")["count"] == 61)
    page.goto(site.address)
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".wall")).to_contain_text(MARKUP)

    page.get_by_role("link", name="Review", exact=True).click()
    rows = page.locator(".events tbody tr")
    expect(rows).to_have_count(50)
    expect(page.get_by_text("No silhouettes for this event")).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(rows.nth(1)).to_have_attribute("aria-current", "true")
    page.get_by_role("button", name="Show older").click()
    expect(rows).to_have_count(61)

    # The events are 10 s apart from 22:13:20 UTC, and the browser is an hour ahead of that.
    page.get_by_label("From").fill("2023-11-14T23:14")
    page.get_by_label("To", exact=True).fill("2023-11-14T23:15")
    expect(rows).to_have_count(12)
    page.get_by_label("Source").select_option("true")
    page.get_by_role("button", name="Clear filters").click()

    page.get_by_label("Zone").select_option(MARKUP)
    page.reload()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(f"{MARKUP}{MARKUP}replay")
    sees_movement(page)
    assert page.locator("main img").count() == 0
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["zone"], row["replayed"]) == (MARKUP, "true")

    page.set_viewport_size({"width": 360, "height": 700})
    for view in ("live", "review", "teach"):
        page.goto(f"{site.url}#{view}")
        expect(
            page.locator({"live": ".wall", "review": ".events td", "teach": ".models li"}[view]).first
        ).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    site.stop()
    expect(page.get_by_text("No server")).to_be_visible()


def test_labels_outlast_failed_saves_reloads_and_other_editors(site, page):
    write_recording(site.folder / "recordings/one.avro", scene())
    path = site.folder / "recordings/one.labels.csv"
    write_labels(path, [Label(1, 5, "hop", 90)])

    def saved_as(*labels):
        expect(page.get_by_text("Saved", exact=True)).to_be_visible()
        assert read_labels(path) == list(labels)

    page.route("**/api/labels", lambda route: route.abort())
    page.goto(f"{site.address}#label?recording=one")
    name_action(page, "skip")
    mark(page, (2, 3))
    expect(page.get_by_text("Your labels are kept in this browser")).to_be_visible()
    page.reload()
    expect(page.get_by_text("3 spans")).to_be_visible()
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_text("labels not saved yet")).to_be_visible()
    expect(page.get_by_role("button", name="Train", exact=True)).to_be_disabled()
    page.unroute("**/api/labels")
    page.get_by_role("link", name="Label").click()
    mine = [Label(1, 2, "hop", 90), Label(2, 3, "skip"), Label(3, 5, "hop", 90)]
    saved_as(*mine)

    for key in ("ArrowDown", "ArrowDown", "Delete"):
        page.keyboard.press(key)
    saved_as(mine[0], mine[2])
    page.keyboard.press("Control+z")
    saved_as(*mine)

    write_labels(path, [theirs := Label(7, 8, "kick")])
    page.get_by_label("End", exact=True).last.fill("6")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Keep mine").click()
    saved_as(*mine[:2], Label(3, 6, "hop", 90))
    page.get_by_role("button", name="Undo").click()
    saved_as(theirs)

    lane = page.locator(".lane").bounding_box()
    length_s = site.get("recording", name="one")["duration_s"]
    for seconds, act in ((9, page.mouse.down), (11, page.mouse.up)):
        page.mouse.move(lane["x"] + lane["width"] * seconds / length_s, lane["y"] + 10)
        act()
    expect(page.get_by_text("2 spans")).to_be_visible()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert [round(read_labels(path)[1].start_s, 1), round(read_labels(path)[1].end_s, 1)] == [9, 11]


def test_signing_in(memory_kafka, spawn, tmp_path, monkeypatch, page):
    monkeypatch.setenv("ACTIONSTREAM_WEB_TOKEN", token := "a token of enough length")
    page.goto(Site(spawn, tmp_path).url + "#review")
    for typed, answer in (("wrong", "not the token"), (token, "No events yet")):
        page.get_by_label("Token").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(answer)).to_be_visible()
