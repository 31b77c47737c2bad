"""Overview, Live, Day and Review in a real browser, fed with records that the tests make."""

import csv
import re
import signal
import time
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import combinations
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from actionstream.marking.listing import list_marks
from models.registry import starter_model
from producers.kafka import deliver, make_producer
from producers.simulator import ORIGIN_US
from schemas.codec import PRESENCE
from schemas.records import SECOND_US, Presence
from streams.alerts.feed import acknowledgements_in
from streams.topics.reader import Reader
from tests.actionstream.web.browsing import PHONE, go, press, sees, sees_movement
from tests.actionstream.web.rooms import Room, alert, report, subject
from tests.actionstream.web.stage import event, moved, now_us, scene, send
from tests.brokers import wait_until

MARKUP = '<img src=x onerror="throw 1">&amp;'
VIEWS = ("Overview", "Live", "Day", "Review", "Teach", "Set-up")
AT_ONCE_S = 10  # it takes 4 s on an idle machine; it took 45
COUNT_NOTES = "const start = OscillatorNode.prototype.start; OscillatorNode.prototype.start = function (at) { window.notes = (window.notes ?? 0) + 1; start.call(this, at); }"  # noqa: E501
PLACE_OF_COLOUR = """(canvas, colour) => {
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width || 1, canvas.height || 1);
    const wanted = colour.match(/\\d+/g), places = [];
    for (let at = 0; at < data.length; at += 4) {
        if (data[at + 3] === 255 && wanted.every((value, part) => data[at + part] == value)) places.push(at / 4 % width);
    }
    return places.length > 300 ? places.reduce((sum, x) => sum + x) / places.length / width : 0;
}"""  # noqa: E501
BROKEN_WORDS = """() => {
    const broken = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/\\p{L}{2,}/gu)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1 && !texts.currentNode.parentElement.closest("code")) broken.push(word[0]);
        }
    }
    return broken;
}"""  # noqa: E501


@pytest.fixture
def site(shared_site):
    return shared_site


def tile(page, zone):
    return page.locator(".tile", has=page.get_by_role("heading", name=zone))


def exported(page):
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_whatever_is_not_live_says_so_on_every_view_of_a_phone(site, page):
    """It comes first, while no other test's zone is offline."""
    page.set_viewport_size(PHONE)
    header, banner = page.locator("#connection"), page.locator("#problems")
    with Room(site.settings, "ward", ("a", "b", "c"), [subject(1, action="walk")]) as room:
        page.goto(site.address)
        expect(tile(page, "ward")).to_contain_text("1 person")

        room.cameras["c"] = "ended"
        expect(tile(page, "ward")).to_contain_text("c: stopped")
        go(page, "Live")
        expect(page.locator(".wall figure", has_text="stopped").locator(".cover-note")).to_be_visible()
        expect(header).to_have_text("1 camera fault")

        room.behind_s = 40
        expect(page.locator(".now")).to_have_text(re.compile(r"Not live: 4\d s behind"))
        room.behind_s, room.subjects, room.cameras = 0, [], dict.fromkeys("abc", "offline")
        expect(page.locator(".now")).to_have_text("Not live: cannot see")
        expect(page.locator("main")).not_to_contain_text("Empty")

        room.cameras, room.worker_runs, stopped_s = dict.fromkeys("abc", "empty"), False, time.monotonic()
        expect(page.locator(".now")).to_have_text("Not live: no worker")
        assert time.monotonic() - stopped_s < AT_ONCE_S
        for view in VIEWS:
            go(page, view)
            expect(header).to_have_text("1 zone not live")
            expect(banner.get_by_text("ward is not live: no worker")).to_be_in_viewport()
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        room.worker_runs = True
        go(page, "Live")
        expect(page.locator(".now")).to_have_text("NowEmpty")
        site.process.send_signal(signal.SIGSTOP)
        try:
            expect(header).to_have_text("No server", timeout=AT_ONCE_S * 1000)
            expect(page.locator(".now")).to_have_text("Not live: not known")
            expect(page.locator(".cover-note")).to_have_text(["not known"] * 3)
            go(page, "Overview")
            expect(tile(page, "ward")).to_contain_text("Not known")
        finally:
            site.process.send_signal(signal.SIGCONT)
        expect(tile(page, "ward")).to_contain_text("Empty")


def test_an_action_ends_where_knowledge_ends_and_its_row_follows_it(site, page):
    started = event(id="open", zone="gym", phase="started", end_us=None, start_us=now_us() - 3 * SECOND_US)
    with Room(site.settings, "gym", subjects=[subject(1, action="clap", event_id="open")]) as room:
        send(site.settings, [started])
        page.goto(f"{site.address}#live?zone=gym")
        expect(page.locator(".zone tbody")).to_contain_text("under way")
        room.worker_runs, stopped_us = False, now_us()
        expect(page.locator(".zone tbody")).to_contain_text("s or more")
        gap = """() => {
            const [block, all] = [".block", ".timeline"].map((each) => document.querySelector(each).getBoundingClientRect());
            return [(all.right - block.right) / all.width * 60, block.width / all.width * 60];
        }"""  # noqa: E501
        gap_s, drawn_s = page.evaluate(gap)
        assert gap_s > 2.5
        assert drawn_s == pytest.approx((stopped_us - started.start_us) / SECOND_US, abs=1)

        room.subjects, room.worker_runs = [subject(1)], True  # as after a wipe: the new worker has never heard of it
        expect(page.locator(".now")).to_have_text("NowNo action")
        assert page.evaluate(gap)[1] == pytest.approx(drawn_s, abs=0.3)

    page.goto(f"{site.url}#review?zone=gym")
    row = page.locator(".events tbody tr")
    expect(row).to_contain_text("s or more")
    expect(page.get_by_role("button", name="Right")).to_be_disabled()
    row.get_by_role("button").focus()
    page.route("**/api/**", lambda route: route.abort())
    sees(page, "No server")
    send(site.settings, [replace(started, phase="ended", end_us=started.start_us + 2_500_000, confidence=0.75)])
    page.unroute("**/api/**")
    expect(row).to_contain_text(re.compile(r"2\.5 s.*75%"))
    expect(page.locator(".detail dl")).to_contain_text("2.5 s")
    expect(row.get_by_role("button")).to_be_focused()


def test_each_person_has_one_colour_in_every_camera(site, page):
    sitting = subject(9, posture="sitting", areas=["sofa"], tracks={"a": 7, "b": 4})
    with Room(site.settings, "lounge", "ab", [subject(1, tracks={"a": 4, "b": 7}), sitting]):
        page.goto(f"{site.address}#live?zone=lounge")
        expect(page.locator(".person")).to_have_text(["1standing", "9sitting, in sofa"])
        colours = page.locator(".person b").evaluate_all("all => all.map((b) => getComputedStyle(b).backgroundColor)")
        expect(page.locator(".wall canvas")).to_have_count(2)  # `all` does not wait
        canvases = page.locator(".wall canvas").all()

        def places():
            found = [[canvas.evaluate(PLACE_OF_COLOUR, colour) for colour in colours] for canvas in canvases]
            return np.min(found) > 0 and found

        for first, second in wait_until(places):  # the first stands on the left, under another track in each camera
            assert first + 0.2 < second


def test_review_filters_pages_plays_and_exports(site, page):
    odd = event(0, zone=MARKUP, action=MARKUP, replayed=True, start_us=ORIGIN_US + 2 * SECOND_US)
    records = moved(scene(), 0, zone=MARKUP, camera=MARKUP, replayed=True)
    send(site.settings, [odd, *records, *(event(number, confidence=0.896) for number in range(1, 61))])
    wait_until(lambda: site.get("summary", to_us=ORIGIN_US + 10**10)["count"] == 61)
    page.goto(site.address)
    tile(page, MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".wall")).to_contain_text(MARKUP)

    go(page, "Review")
    rows = page.locator(".events tbody tr")
    page.get_by_label("To", exact=True).fill("2023-11-14")  # the whole of that day
    sees(page, "61 events")
    expect(rows).to_have_count(50)
    sees(page, "No silhouettes for this event")
    rows.first.click()
    page.keyboard.press("ArrowDown")
    expect(rows.nth(1)).to_have_attribute("aria-current", "true")
    press(page, "Show older")
    expect(rows).to_have_count(61)

    page.get_by_label("Confidence").select_option("0.9")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("90%")
    sees(page, "61 events")
    send(site.settings, [event(61)])
    expect(page.get_by_role("button", name="Show 1 new")).to_be_visible()
    assert len(exported(page)) == 61
    press(page, "Show 1 new")
    sees(page, "62 events")
    assert len(exported(page)) == 62

    # The events are 10 s apart from 22:13:20 UTC, and the browser is an hour ahead of that.
    page.get_by_label("From", exact=True).fill("2023-11-15")
    sees(page, "No event matches")
    page.get_by_label("From", exact=True).fill("2023-11-14")
    page.get_by_label("From, time").fill("23:14")
    page.get_by_label("To, time").fill("23:15")
    page.reload()
    expect(rows).to_have_count(12)
    page.get_by_label("Source").select_option("true")
    press(page, "Clear filters")

    page.get_by_label("Zone").select_option(MARKUP)
    page.reload()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(f"{MARKUP}{MARKUP}replay")
    sees_movement(page)
    assert page.locator("main img").count() == 0
    [row] = exported(page)
    assert (row["zone"], row["replayed"]) == (MARKUP, "true")

    rows.get_by_role("button").click()
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_on_a_phone_words_stay_whole_and_the_sheet_is_modal(site, page):
    names = {"zone": "rehabilitation_room", "action": "jumping_jacks", "start_us": ORIGIN_US + 10**11}
    send(site.settings, [event(id="long", **names)])
    page.set_viewport_size(PHONE)
    page.goto(f"{site.address}#review?zone=rehabilitation_room")
    row = page.locator(".events tbody").get_by_role("button")
    row.click()
    expect(page.locator("dialog:modal")).to_contain_text("No silhouettes")
    for _ in range(5):
        page.keyboard.press("Tab")
        assert not page.evaluate("document.activeElement.closest('main, header')")
    press(page, "Close")
    expect(row).to_be_focused()
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.querySelector('.events').scrollWidth") <= PHONE["width"]


def test_the_starter_s_actions_and_taught_ones_have_colours_that_differ(site, page):
    page.goto(site.address)
    actions = [*starter_model().actions, "star jump", "stretch", "नमस्ते", "hop"]
    tints = "async (names) => names.map((await import('./static/colours.js')).tint)"
    colours = [np.frombuffer(bytes.fromhex(each["--colour"][1:]), np.uint8) for each in page.evaluate(tints, actions)]
    assert min(np.linalg.norm(one.astype(int) - other) for one, other in combinations(colours, 2)) > 50


def test_alerts_sound_play_back_and_are_answered_on_a_phone(site, page):
    origin_us = (now_us() // SECOND_US - 15) * SECOND_US
    fall = event(id="fell", zone="bath", action="fall", start_us=origin_us + 5 * SECOND_US)
    send(site.settings, [*moved(scene(), origin_us - ORIGIN_US, zone="bath"), fall])
    wait_until(lambda: site.get("summary", zone="bath")["count"])
    page.set_viewport_size(PHONE)
    page.add_init_script(COUNT_NOTES)
    page.goto(site.address)
    go(page, "Teach")
    expect(page.locator("#sound")).to_have_text("Sound on")
    assert page.evaluate("window.notes") is None

    down = {"rule": "down", "kind": "on_floor", "action": None, "lasting": True, "message": "bath: on the floor"}
    alerts = [alert("a1", "bath", fall.start_us, events=["fell"]), alert("a2", "bath", fall.end_us, **down)]
    report(site.settings, *alerts)
    page.get_by_role("link", name="2 alerts").click()
    wait_until(lambda: page.evaluate("window.notes"))
    assert page.title().startswith("(2 alerts)")
    items = page.locator(".alerts li")
    expect(items.locator(".alert-title > :nth-child(2)")).to_have_text(["on the floor", "fall"])
    expect(tile(page, "bath")).to_contain_text("alert")

    def answers():
        with Reader(site.settings, site.settings.topics.acknowledgements, from_start=True) as reader:
            return [(each.id, each.false_alarm) for each in acknowledgements_in(reader.backlog())]

    items.first.get_by_role("button", name="Acknowledge").dblclick()
    wait_until(answers)
    report(site.settings, alerts[1].model_copy(update={"sequence": 1, "state": "acknowledged"}), alerts[1])
    expect(items.last).to_contain_text(re.compile("acknowledged.*still going on"))

    press(items.first, "Play back")
    sees_movement(page)
    press(page.locator("dialog:modal"), "False alarm")
    sees(page, "marked as no fall")
    assert answers() == [("a2", False), ("a1", True)]
    assert [(each.reported, each.verdict) for each in list_marks(site.folder / "marks")] == [("fall", "wrong")]
    answered = {"sequence": 1, "state": "acknowledged", "false_alarm": True}
    report(site.settings, alerts[0].model_copy(update=answered), problem="the edited rules were refused")
    sees(page, "edited rules were refused")  # at once, since a report is out of date after 15 s
    expect(page.locator("dialog")).to_contain_text("marked as false")
    press(page, "Close")
    expect(items).to_have_count(1)
    expect(page.locator("#alarm")).to_be_hidden()

    report(site.settings, running=False)
    sees(page, "No rules are running")


def test_a_day_has_its_totals_its_timeline_and_its_week(site, page):
    day = datetime.now(ZoneInfo("Europe/Berlin")).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(2)

    def at(hours):
        return int((day + timedelta(hours=hours)).timestamp()) * SECOND_US

    def change(hours, kind, posture=None, areas=(), people=1, can_see=True):
        who = None if kind == "sight" else 1
        return Presence(
            f"p{hours}", "flat", at(hours), kind, who, True, posture, False, list(areas), people, can_see, False
        )

    changes = [
        change(8, "arrived", "sitting", ["sofa"]),
        change(10.5, "posture", "lying", ["sofa"]),
        change(11, "left", people=0),
        change(13, "sight", people=0, can_see=False),
        change(14, "sight", people=0),
    ]
    topic = site.settings.topics.presence
    deliver(
        make_producer(site.settings), [{"topic": topic, "key": "flat", "value": PRESENCE.encode(e)} for e in changes]
    )
    send(site.settings, [event(id="tripped", zone="flat", action="fall", start_us=at(9))])
    asked = {"zone": "flat", "day": day.date(), "timezone": "Europe/Berlin"}
    wait_until(lambda: (last := site.get("week", **asked)["days"][-1])["falls"] and last["blind_s"])

    with page.expect_response("**/api/week?*") as first:
        page.goto(f"{site.address}#day")
    expect(page.get_by_label("Zone")).to_have_value(first.value.json()["zone"] or "")

    page.goto(f"{site.url}#day?zone=flat")
    sees(page, "Nothing is known of this day")
    expect(page.locator(".week button")).to_have_count(7)
    page.locator(".week button", has_text="1 fall").click()
    figures = page.locator(".figures")
    for text in ("Present3 h 00", "Sitting2 h 30", "Lying30 min", "Falls1", "Could not see1 h 00"):
        expect(figures).to_contain_text(text)
    expect(page.locator(".area")).to_have_text("In sofa3 h 00")
    page.locator(".chart").hover(position={"x": page.locator(".chart").bounding_box()["width"] * 9.3 / 24, "y": 30})
    expect(page.locator(".reading")).to_have_text("08:00:00 to 10:30:00: Sitting, in sofa")
    page.get_by_role("link", name="Play back").click()
    expect(page.locator(".detail .now")).to_have_text("fall")


def test_the_printed_address_signs_in_and_signing_out_ends_the_session(site, page):
    page.goto(f"{site.url}#review")
    for typed, answer in (("wrong", "not the token"), (site.address.partition("token=")[2], "Export CSV")):
        page.get_by_label("Token").fill(typed)
        page.keyboard.press("Enter")
        sees(page, answer)
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()

    page.goto(site.address)
    expect(page).to_have_url(site.url)
    [cookie] = page.context.cookies()
    copy = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    assert site.request("GET", "api/overview", headers=copy)[0] == 200
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert site.request("GET", "api/overview", headers=copy)[0] == 401
