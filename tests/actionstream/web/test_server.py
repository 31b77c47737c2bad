import contextlib
import json
import signal
import socket
import time
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from actionstream.web.access import AccessControl
from actionstream.web.server import make_app
from actionstream.web.store import Bounds, EventStore
from actionstream.web.token import page_token
from producers.kafka import connect, deliver, make_producer
from producers.simulator import ORIGIN_US
from schemas.errors import UserError
from schemas.labels import Label, read_labels, write_labels
from schemas.records import SECOND_US
from schemas.settings import Settings
from streams.broker import free_port, in_memory_broker
from tests.actionstream.web.stage import Site, event, moved, now_us, scene, send, write_recording
from tests.brokers import run, wait_until

TOKEN = "a token of enough length"
SPAN = {"start_s": 1, "end_s": 2.5, "action": "Wave", "facing_deg": 90}


def frames_of(site, event_id):
    status, _, body = site.request("GET", f"api/clip?id={event_id}")
    return sum(len(view["times_us"]) for view in json.loads(body)["views"]) if status == 200 else 0


def test_events_and_silhouettes_are_kept_whenever_they_come(kafka, spawn, tmp_path):
    site = Site(spawn, tmp_path).connected()
    junk = [{"topic": topic, "key": "hall", "value": b"junk"} for topic in kafka.topics[:3]]
    deliver(make_producer(kafka), junk)
    early, late = event(0, start_us=ORIGIN_US + 2 * SECOND_US), event(1, start_us=ORIGIN_US + 7 * SECOND_US)
    send(kafka, [early, early])
    wait_until(lambda: site.get("summary")["count"])
    send(kafka, scene())
    wait_until(lambda: frames_of(site, "id0") == 120)  # 4 s from two cameras at 15 fps
    send(kafka, [late])
    wait_until(lambda: frames_of(site, "id1") == 120)

    # What happens while the page is stopped is fetched later, and what it has dropped does not come back.
    site.stop()
    send(kafka, [*scene("yard"), *scene("shed"), replace(early, id="missed", zone="yard")])
    time.sleep(5.5)  # beyond what the page reads at its start anyway
    site = Site(spawn, tmp_path, "--keep-events", "2").connected()
    wait_until(lambda: frames_of(site, "missed") == 120 and site.get("summary")["count"] == 2)
    site.stop()
    site = Site(spawn, tmp_path).connected()
    # As from a worker that is catching up.
    slow = replace(late, id="slow", zone="shed")
    send(kafka, [replace(slow, phase="started", end_us=None), slow])
    wait_until(lambda: frames_of(site, "slow") == 120)
    assert [row["id"] for row in site.get("events")["events"]] == ["slow", "id1", "missed"]


def test_review_works_without_a_broker_and_a_new_broker_is_read_from_its_start(spawn, tmp_path, monkeypatch):
    for numbers in ([0, 1], [2, 3, 4]):
        with in_memory_broker() as address:
            monkeypatch.setenv("ACTIONSTREAM_BROKER", address)
            connect(settings := Settings())
            send(settings, map(event, numbers))
            site = Site(spawn, tmp_path).connected()
            wait_until(lambda site=site, numbers=numbers: site.get("summary")["count"] == numbers[-1] + 1)
            if numbers[0] == 0:
                site.stop()
    wait_until(lambda: site.get("overview")["broker"] == "away")
    assert address in site.get("overview")["problems"][0]
    assert len(site.get("events")["events"]) == 5
    assert [model["starter"] for model in site.get("models")["models"]] == [True]
    assert b"broker" in site.request("POST", "api/capture", {"zone": "hall", "person": "one"})[2]


def test_with_no_broker_it_starts_and_says_so(spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("ACTIONSTREAM_BROKER", address := f"127.0.0.1:{free_port()}")
    site = Site(spawn, tmp_path)
    wait_until(lambda: site.get("overview")["broker"] == "away")
    assert address in site.get("overview")["problems"][0]


def test_a_stalled_download_holds_up_nothing(site, memory_kafka):
    store = EventStore(site.folder / "events.sqlite", Bounds(10**6, 90, 1000))
    store.add_events((event(number, cameras=["x" * 1000]) for number in range(12_000)), now_us())
    store.close()
    with socket.socket() as slow:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        slow.connect(("127.0.0.1", site.port))
        slow.sendall(
            f"GET /api/events.csv?{site.address.partition('?')[2]} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        )
        assert slow.recv(12) == b"HTTP/1.1 200"
        send(memory_kafka, [event(20_000)])
        wait_until(lambda: site.get("summary")["count"] == 12_001)
        site.process.send_signal(signal.SIGINT)
        assert site.process.wait(30) == 0


def test_other_sites_can_neither_read_nor_change(shared_site):
    site = shared_site
    ours = {"X-Actionstream": "1"} | site.signed
    for path in ("", "api/overview"):
        for host in ("rebound.example", "127.0.0.1.example", "localhost:1234", "[::1]:1234"):
            assert site.request("GET", path, headers={"Host": host})[0] == 401
            assert site.request("GET", path, headers={"Host": host} | site.signed)[0] == 200
    for headers in (site.signed, ours | {"Origin": "http://127.0.0.1:1"}, ours | {"Sec-Fetch-Site": "same-site"}):
        assert site.request("DELETE", "api/training", {}, headers)[0] == 403
    status, headers, _ = site.request("OPTIONS", "api/training", headers={"Origin": "http://other.example"})
    assert (status, headers["Access-Control-Allow-Origin"]) == (403, None)
    status, headers, _ = site.request("DELETE", "api/training", {}, ours | {"Origin": site.url.rstrip("/")})
    assert status == 200
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_with_a_token_every_request_needs_it(memory_kafka, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("ACTIONSTREAM_WEB_TOKEN", TOKEN)
    site = Site(spawn, tmp_path)
    assert site.address == site.url
    routes = make_app(memory_kafka, tmp_path / "other", Bounds(1, 1, 1)).router.routes()
    paths = {(each.method, each.resource.canonical.format(section="rules", name="")) for each in routes}
    private = [(method, path) for method, path in paths if path.startswith("/api/") and path != "/api/session"]
    assert len(private) > 40
    for method, path in private:
        assert site.request(method, path[1:])[0] == 401
    assert (
        site.request("GET", "api/overview", headers={"Authorization": "Bearer wröng", "Cookie": "actionstream=é"})[0]
        == 401
    )
    assert (
        site.request("GET", "api/overview", headers={"Authorization": f"Bearer {TOKEN}", "Host": "cams.example"})[0]
        == 200
    )
    assert site.request("POST", "api/session", {"token": "wrong"})[0] == 401
    cookie = site.request("POST", "api/session", {"token": TOKEN})[1]["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    assert site.request("GET", "api/overview", headers={"Cookie": cookie.split(";")[0]})[0] == 200


def test_the_folder_s_token_is_private_and_lasts_and_a_ticket_works_once(tmp_path):
    token = page_token(Settings(), tmp_path)
    assert (page_token(Settings(), tmp_path), (tmp_path / "token").stat().st_mode & 0o777) == (token, 0o600)
    with contextlib.closing(EventStore(tmp_path / "events.sqlite", Bounds(1, 1, 1))) as store:
        access, request = AccessControl(token, store), make_mocked_request("GET", "/")
    offers = ["", ticket := access.ticket(), ticket, token]
    assert [access.sign_in(request, offer, web.Response()) for offer in offers] == [False, True, False, True]


def test_refuses_to_start_unsafely_or_on_a_busy_port(tmp_path):
    with pytest.raises(UserError, match="ACTIONSTREAM_WEB_TOKEN needs at least 16"):
        page_token(Settings(web_token="short"), tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = run("web", "--port", busy.getsockname()[1], "--data", tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("error: cannot listen")


def test_labels_are_the_commands_files_and_are_never_overwritten_unseen(shared_site):
    site = shared_site
    write_recording(site.folder / "recordings/one_hall.avro", scene())
    path = site.folder / "recordings/one_hall.labels.csv"

    def save(labels, version):
        status, _, body = site.request("PUT", "api/labels", {"name": "one_hall", "labels": labels, "version": version})
        return status, body

    opened = site.get("recording", name="one_hall")
    assert (opened["origin_us"], opened["cameras"], opened["labels"]) == (ORIGIN_US, ["cam1", "cam2"], [])
    assert save([SPAN], opened["version"])[0] == 200
    assert read_labels(path) == [Label(1, 2.5, "wave", 90)]
    status, body = save([SPAN], opened["version"])  # as after a lost answer
    assert status == 200

    version = json.loads(body)["version"]
    for bad in ({"end_s": 1}, {"start_s": -1}, {"action": "=1+1"}, {"action": " "}, {"end_s": float("nan")}):
        assert save([SPAN | bad], version)[0] == 400
    write_labels(path, [Label(3, 4, "kick")])
    assert save([], version)[0] == 409
    assert read_labels(path) == [Label(3, 4, "kick")]

    path.write_text(own := "Start;End;Action;Note\n1,5;3;Kick;left foot\n")
    assert save([SPAN], site.get("recording", name="one_hall")["version"])[0] == 200
    assert [kept.read_text() for kept in path.parent.glob("*.orig")] == [own]

    path.write_text("start_s,end_s,action\nsoon,2,kick\n")
    assert "line 2" in site.get("teaching")["recordings"][0]["problem"]
    assert save([], version)[0] == 400


def test_bad_requests_get_a_reason(shared_site):
    site = shared_site
    write_recording(site.folder / "outside.avro", scene())
    (site.folder / "recordings/junk.avro").write_text("junk")
    write_recording(site.folder / "recordings/two.avro", [*scene(), *scene("yard")])
    for path, reason in [
        ("recording?name=two", "several zones"),
        ("recording?name=../outside", "no recording named"),
        ("recording.avro?name=../outside", "no recording named"),
        ("recording?name=junk", "not a recording"),
        ("events?from_us=soon", "from_us"),
        ("events?to_us=" + "9" * 30, "to_us"),
        ("events.csv?confidence=nan", "confidence"),
        ("clip?id=gone", "no longer"),
        ("model?id=../x", "no model"),
        ("live", "zone is missing"),
        ("alert?id=gone", "no longer"),
        ("week?zone=a&day=2024-01-01&timezone=../Mars", "timezone"),
        ("week?zone=a&day=0001-01-01&timezone=UTC", "day"),
        ("options?name=guess", "unknown method"),
    ]:
        status, headers, body = site.request("GET", f"api/{path}")
        assert (status, headers.get_content_type()) == (400, "text/plain"), path
        assert reason in body.decode()
    assert site.request("POST", "api/training", {"recordings": ["junk"]})[0] == 200
    wait_until(lambda: site.get("teaching")["training"]["state"] == "failed")
    assert "junk" in site.get("teaching")["training"]["problem"]


def test_names_stay_inside_file_names(shared_site):
    site = shared_site
    before = set((site.folder / "recordings").iterdir())
    zone = "../../Küche_<1>"
    assert site.request("POST", "api/capture", {"zone": "nowhere", "person": "one"})[0] == 200
    assert json.loads(site.request("DELETE", "api/capture")[2]) == {"name": None}
    assert "nothing was recorded" in site.get("teaching")["capture_problem"]

    assert site.request("POST", "api/capture", {"zone": zone, "person": "../Person_2 प्रिया"})[0] == 200
    assert site.request("POST", "api/capture", {"zone": zone, "person": "again"})[0] == 400
    send(site.settings, moved(scene()[:8], now_us() // SECOND_US * SECOND_US - ORIGIN_US, zone=zone))
    name = json.loads(site.request("DELETE", "api/capture")[2])["name"]
    assert name.startswith("person-2-प्रिया_küche-1_")
    assert [path.name for path in set((site.folder / "recordings").iterdir()) - before] == [f"{name}.avro"]
    assert site.get("recording", name=name)["duration_s"] == 1


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds child processes through /proc")
def test_stopping_the_page_ends_its_training(site):
    write_recording(site.folder / "recordings/one.avro", scene())
    write_labels(site.folder / "recordings/one.labels.csv", [Label(start, start + 1, "hop") for start in (2, 5, 8)])
    site.request("POST", "api/training", {"recordings": ["one"], "options": {"effort": "0.4"}})
    wait_until(lambda: site.get("teaching")["training"].get("stage") == "Training", timeout_s=240)
    assert site.request("POST", "api/training", {"recordings": ["one"]})[0] == 400

    def children(pid):
        return [
            int(child)
            for task in Path(f"/proc/{pid}/task").iterdir()
            for child in (task / "children").read_text().split()
        ]

    def alive(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"

    [trainer] = children(site.process.pid)
    family = [trainer, *children(trainer)]
    site.stop()
    wait_until(lambda: not any(map(alive, family)), timeout_s=20)
    assert list((site.folder / "models").iterdir()) == []
