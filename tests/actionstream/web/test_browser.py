"""Teach in a real browser."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from actionstream.marking.listing import list_marks
from models.registry import starter_model
from producers.simulator import ORIGIN_US, perform, ring, simulate
from schemas.labels import Label, read_labels, write_labels
from schemas.model_file import read_model
from schemas.records import SECOND_US
from streams.topics.model_table import model_in_force
from tests.actionstream.web.browsing import drag, go, mark, name_action, press, sees, sees_movement
from tests.actionstream.web.stage import Cameras, event, moved, scene, send, write_recording
from tests.brokers import wait_until

SPANS = [Label(1, 2, "hop"), Label(3, 4, "skip"), Label(5, 6, "hop"), Label(8, 9, "skip")]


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
    page.get_by_label("Options").fill("effort = 0,2")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".progress:visible")).to_contain_text(re.compile(r"\w.* · 0:"))  # a stage can be over unseen
    expect(page.get_by_text("100% right on data left out")).to_be_visible(timeout=280_000)
    press(page, "Name")
    page.get_by_label("Name of model").fill("Stars")
    page.keyboard.press("Enter")
    sees(page, "Stars")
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
    expect(page.locator(".running tbody")).to_have_text("hallStars")
    assert site.request("DELETE", "api/model", {"id": trained.id})[0] == 400
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator(".models li", has_text="Starter model")).to_contain_text("in use")
    assert model_in_force(memory_kafka, "hall").id == starter_model().id

    stars = page.locator(".models li", has_text="Stars")
    press(stars, "Delete")
    expect(stars).to_have_count(0)
    press(page, "Restore")
    expect(stars).to_contain_text(trained.id)

    site.stop()
    sees(page, "No server")


def test_labels_outlast_failed_saves_reloads_and_other_editors(shared_site, page):
    site = shared_site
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
    page.locator("li", has_text="labels not saved yet").get_by_role("link", name="Label").click()
    page.unroute("**/api/labels")  # no sooner, or the next try could save them and take that text away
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


@pytest.fixture
def labelled(shared_site, request):
    """The label file of a recording of 84 s that is named after the test."""
    path = shared_site.folder / f"recordings/{request.node.name[5:20]}.avro"
    write_recording(
        path, [*scene(), *(replace(each, appended_us=each.sent_us) for each in moved(scene(), 72 * SECOND_US))]
    )
    write_labels(labels := path.with_suffix(".labels.csv"), SPANS)
    return labels


def open_editor(site, page, labels):
    page.goto(f"{site.address}#label?recording={labels.name.partition('.')[0]}")
    sees(page, "4 spans")


def is_saved(page, path, labels):
    wait_until(lambda: read_labels(path) == labels, what=labels)
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()


def test_no_slip_in_the_editor_costs_a_span(shared_site, page, labelled):
    open_editor(shared_site, page, labelled)
    ends = page.get_by_label("End", exact=True)

    def type_end(row, text):
        ends.nth(row).click()
        page.keyboard.press("Control+a")
        page.keyboard.type(text + "\n")

    for typed, answer in (
        ("44", "would overlap hop"),
        ("1:05", "would overlap"),
        ("440", "ends at 84.25 s"),
        ("4x", "no time"),
        ("2", "must end"),
    ):
        type_end(1, typed)
        sees(page, answer)
        is_saved(page, labelled, SPANS)
    type_end(1, "4,5")
    type_end(3, "1:05")
    edited = [SPANS[0], Label(3, 4.5, "skip"), SPANS[2], Label(8, 65, "skip")]
    is_saved(page, labelled, edited)

    ends.first.focus()
    page.keyboard.press("Control+z")
    ends.first.blur()
    is_saved(page, labelled, [*edited[:3], SPANS[3]])
    expect(ends.last).to_have_value("9")

    page.get_by_role("button", name="Remove").first.dblclick()
    is_saved(page, labelled, [*edited[1:3], SPANS[3]])
    page.get_by_role("link", name="Done").click()
    page.reload()
    page.go_back()
    for _ in range(2):
        press(page, "Undo")
    is_saved(page, labelled, SPANS)

    sheet = page.locator(".sheet").bounding_box()
    drag(page, sheet, (3.95 / 84, 0.8), (7 / 84, 0.8))  # it stops at the next span
    is_saved(page, labelled, [SPANS[0], Label(3, 5, "skip"), *SPANS[2:]])
    drag(page, sheet, (8.1 / 84, 0.8), (7.1 / 84, 0.8))
    wait_until(lambda: read_labels(labelled)[3].start_s == pytest.approx(7, abs=0.1))


def test_keys_keep_their_actions(shared_site, page, labelled):
    open_editor(shared_site, page, labelled)
    choices = page.locator(".choices button")
    for name in ("aardvark", "क्\u200dष नमस्ते"):
        name_action(page, name)
    mark(page, (0, 0.5))
    wait_until(lambda: read_labels(labelled)[0].action == "क्\u200dष नमस्ते")
    before = choices.all_text_contents()
    assert before[:2] == ["hop1", "skip2"]
    page.reload()
    expect(choices).to_have_text(before)
    page.keyboard.press("2")
    expect(page.locator(".choices [aria-pressed=true]")).to_have_text("skip2")


def test_teach_remembers_explains_and_restores(shared_site, page, labelled):
    name = labelled.name.partition(".")[0]
    page.goto(f"{shared_site.address}#teach")
    options = page.get_by_label("Options")
    expect(page.get_by_role("button", name="Train", exact=True)).to_be_enabled()  # until then, Enter submits nothing
    for typed, answer in (
        ("effort", "effort is no option"),
        ("efort=1", "no option efort. Did you mean effort?"),
        ("effort=fast", "effort must be a number above 0 up to 100, not fast"),
    ):
        options.fill(typed)
        options.press("Enter")
        sees(page, answer)
    tick = page.get_by_label(f"Train on {name}")
    before = tick.element_handle()
    tick.uncheck()
    before.wait_for_element_state("hidden")  # its row is made anew
    expect(tick).to_be_focused()
    page.get_by_role("combobox", name="Actions").select_option("own")
    page.reload()
    expect(tick).not_to_be_checked()
    expect(options).to_have_value("effort=fast")
    expect(page.get_by_role("combobox", name="Actions")).to_have_value("own")

    press(page.locator("li", has=tick), "Delete")
    expect(tick).to_have_count(0)
    wait_until(lambda: not labelled.exists())  # the list can be read between the moves of the two files
    press(page, "Restore")
    expect(tick).to_be_visible()
    wait_until(labelled.exists)
    assert read_labels(labelled) == SPANS


def test_review_marks_an_event_for_teach(shared_site, page):
    jumps = event(zone="yard", action="jumping_jacks", start_us=ORIGIN_US + 2 * SECOND_US)
    send(shared_site.settings, [*scene("yard"), jumps])
    page.goto(f"{shared_site.address}#review")
    sees_movement(page)
    row, marks = page.locator(".events tbody tr"), shared_site.folder / "marks"
    for button, shown, verdicts in (
        ("Right", "jacksright", ["right"]),
        ("Right", "jacksyard", []),
        ("Wrong", "jackswrong", ["wrong"]),
    ):
        press(page, button)
        expect(row).to_contain_text(shown)
        assert [each.verdict for each in list_marks(marks)] == verdicts
    page.get_by_label("What it really was").select_option("jump")
    wait_until(lambda: [each.action for each in list_marks(marks)] == ["jump"])

    go(page, "Teach")
    sees(page, "From the events marked 1 wrong")
    expect(page.get_by_role("button", name="Retrain")).to_be_enabled()
