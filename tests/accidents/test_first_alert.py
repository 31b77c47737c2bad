"""Follows docs/first-alert.md, with real footage for the camera and a stand-in for the phone service."""

import re

import pytest

from benchmarks import soak
from tests.actionstream.service.sites import Site
from tests.brokers import run, wait_until
from tests.manual import ROOT, blocks
from tests.streams.alerts.parts import Receiver

GUIDE = ROOT / "docs/first-alert.md"


@pytest.mark.skipif(not soak.ROOMS.is_dir(), reason="needs ../shared")
def test_a_fall_and_lying_on_the_floor_reach_the_phone(tmp_path, monkeypatch, request):
    request.addfinalizer((phone := Receiver().start()).stop)
    phone.answer = lambda body: 200
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NTFY_TOPIC", "falls-0123")
    soak.film(tmp_path / "room.mp4", 87, [soak.Scene("coffee/02.mp4", 12, 75)])
    files = {block.title: block.text for block in blocks(GUIDE) if block.title}
    (tmp_path / "site.toml").write_text(re.sub(r'"rtsp:.*"', '"room.mp4"', files["site.toml"]))
    stand_in = f"ntfy://127.0.0.1:{phone.port}/${{NTFY_TOPIC}}?mode=private&"
    rules, replaced = re.subn(r"ntfys://ntfy\.sh/\$\{NTFY_TOPIC\}\?", stand_in, files["rules.toml"])
    assert replaced == 1
    (tmp_path / "rules.toml").write_text(rules)

    assert "living-room/corner: ok" in run("check", "site.toml", "--no-broker", check=True).stdout
    assert (tmp_path / "check/living-room.corner.png").exists()
    run("alerts", "rules.toml", "--test", "phone", check=True)
    with Site(tmp_path / "data", "site.toml", "--rules", "rules.toml"):
        wait_until(lambda: len(phone.requests) >= 3, 240, what="the test message and two alerts")
    print(*phone.bodies, sep="\n")
    test, fall, on_floor = phone.bodies[:3]
    assert test["message"].startswith("This is a test of the channel phone")
    assert [fall["title"], on_floor["title"]] == [f"Critical: {rule} in living-room" for rule in ("fall", "on-floor")]
    assert on_floor["message"].startswith("living-room: somebody has been on the floor for 1 min, ")
    assert {each["topic"] for each in phone.bodies} == {"falls-0123"}
    assert {headers["X-Priority"] for headers, _ in phone.requests} == {"max"}
