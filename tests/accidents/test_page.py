"""The page in a browser, with the real parts around it."""

import os
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from producers.simulator import ORIGIN_US
from schemas.records import SECOND_US
from streams.broker import free_port
from tests.accidents.parts import OF_0_1
from tests.actionstream.web.browsing import go, press, sees, sees_movement
from tests.actionstream.web.conftest import browser, page  # noqa: F401
from tests.actionstream.web.stage import Cameras, Site, WholeSite, event, moved, now_us, scene, send
from tests.brokers import end, use_broker, wait_until
from tests.camera_servers import RtspCamera, make_certificate

pytestmark = pytest.mark.skipif(OF_0_1, reason="the page of 0.1 has no Overview")

PROXY = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path a; uwsgi_temp_path b; scgi_temp_path c;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {certificate.file};
        ssl_certificate_key {certificate.key};
        location /care/rooms/ {{
            proxy_pass {page};
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}
"""


def test_through_a_restart_of_apache_kafka(broker, monkeypatch, start_worker, spawn, tmp_path, page):  # noqa: F811
    broker.start()
    settings = use_broker(monkeypatch, broker.address)
    start_worker()
    page.goto(Site(spawn, tmp_path / "web").address)
    tile, header = page.locator(".tile"), page.locator("#connection")
    long_scene = [record for at in range(20) for record in moved(scene(), at * 12 * SECOND_US)]
    for at, record in enumerate(long_scene):
        record.sequence = at // 2
    cameras = Cameras(settings, long_scene)
    try:
        expect(tile).to_contain_text("1 person")
        broker.stop(kill=True)
        expect(tile).to_contain_text("Not known", timeout=10_000)
        expect(header).to_have_text("No broker")
        go(page, "Review")
        expect(page.locator(".events tbody tr").first).to_contain_text("jumping_jacks")

        broker.start()
        go(page, "Overview")
        expect(tile).to_contain_text("1 person", timeout=120_000)
        expect(header).to_have_text("Connected")
        tile.click()
        sees_movement(page)
        send(settings, [event(id="after", action="clap", start_us=now_us())])
        expect(page.locator(".zone tbody")).to_contain_text("clap")
    finally:
        cameras.stop.set()
        cameras.join()


def test_through_an_rtsp_drop_out(spawn, tmp_path, monkeypatch, page):  # noqa: F811
    monkeypatch.setenv("ACTIONSTREAM_FINDER", "background")
    camera = RtspCamera(tmp_path)
    page.goto(WholeSite(spawn, tmp_path).address + "#camera")
    tile, header = page.locator(".tile"), page.locator("#connection")
    with camera:
        page.get_by_label("Zone").fill("hall")
        page.get_by_label("Camera", exact=True).fill("north")
        page.get_by_label("Address").fill(camera.url.replace("se$ame", "wrong"))
        press(page, "Test")
        expect(page.locator(".notice", has_text="password")).to_be_visible()
        page.get_by_label("Address").fill(camera.url)
        press(page, "Test")
        sees(page, "It works")
        press(page, "Save")
        sees(page, "working")
        assert "se$ame" not in page.content()
        go(page, "Overview")
        expect(header).to_have_text("Connected")

    expect(tile).to_contain_text("Cannot see", timeout=10_000)
    expect(tile).to_contain_text("north: no picture")
    expect(header).to_have_text("1 zone not live")
    tile.click()
    sees(page, "Camera north: no picture: ")

    with camera:
        expect(header).to_have_text("Connected")
        sees_movement(page)


def test_behind_a_tls_proxy_with_a_path_prefix(memory_kafka, spawn, tmp_path, page):  # noqa: F811
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        pytest.skip("needs nginx")
    site, port = Site(spawn, tmp_path / "web").connected(), free_port()
    config = PROXY.format(port=port, certificate=make_certificate(tmp_path, "proxy"), page=site.url)
    (tmp_path / "nginx.conf").write_text(config)
    proxy = subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    asked, url = [], f"https://127.0.0.1:{port}/care/rooms/"
    page.on("request", lambda request: asked.append(request.url))
    try:
        wait_until((tmp_path / "nginx.pid").exists)
        send(memory_kafka, [*scene(), event(start_us=scene()[16].start_us)])
        page.goto(site.address.replace(site.url, url))
        expect(page).to_have_url(url)
        assert [(each["secure"], each["httpOnly"]) for each in page.context.cookies()] == [(True, True)]
        for view, text in (
            ("Live", "Timeline"),
            ("Day", "The week"),
            ("Teach", "comes with actionstream"),
            ("Review", "1 event"),
        ):
            go(page, view)
            sees(page, text)
        sees_movement(page)
        press(page, "Right")
        sees(page, "Marked.")
        with page.expect_download() as download:
            page.get_by_text("Export CSV").click()
        assert '"id0","hall","clap"' in download.value.path().read_text()

        press(page, "Sign out")
        page.get_by_label("Token").fill(site.address)
        page.keyboard.press("Enter")
        sees(page, "1 event")
        site.stop()  # the proxy now answers with a page of its own
        sees(page, "The page's server does not answer")
        assert [each for each in asked if not each.startswith(url)] == []
    finally:
        end(proxy)


def test_retraining_from_a_mark_says_what_got_better(memory_kafka, spawn, tmp_path, page):  # noqa: F811
    """The mark is made of the page's own silhouettes, which lack the method's features."""
    site = Site(spawn, tmp_path).connected()
    span = {"start_us": ORIGIN_US + SECOND_US, "end_us": ORIGIN_US + 12 * SECOND_US}
    send(
        memory_kafka,
        [*(replace(each, replayed=True) for each in scene()), event(action="jumping_jacks", replayed=True, **span)],
    )
    page.goto(f"{site.address}#review")
    sees_movement(page)
    press(page, "Wrong")
    sees(page, "Marked.")
    go(page, "Teach")
    page.get_by_label("Options").fill("effort=0.2")
    press(page, "Retrain")
    expect(page.get_by_text("what got better and worse")).to_be_visible(timeout=280_000)
    page.reload()
    sees(page, "1 better, 0 worse than Starter model")
    expect(page.locator(".changes", has_text="Better")).to_contain_text("false jumping_jacks in hall")


@pytest.fixture
def firefox():
    """Playwright drives only its own build of Firefox."""
    if not ((program := shutil.which("firefox-esr")) and (driver := shutil.which("geckodriver"))):
        pytest.skip("needs firefox-esr and geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as session:
        session.implicitly_wait(60)
        session.set_window_size(1280, 1000)
        yield session


def test_the_main_path_in_firefox(spawn, tmp_path, firefox):
    def find(path):
        return firefox.find_element(By.XPATH, path)

    def click(text, within=""):
        find(f"{within}//*[self::a or self::button or self::summary][normalize-space()='{text}']").click()

    def field(label):
        return find(f"//label[span='{label}']/*[last()]")

    def shows(text):
        wait_until(lambda: text in find("//body").text, what=text)

    site = WholeSite(spawn, tmp_path)
    firefox.get(site.address)
    firefox.execute_script("window.faults = []; onerror = onunhandledrejection = (e) => faults.push(`${e}`)")
    click("Add a camera")
    for label, text in (("Zone", "bedroom"), ("Camera", "corner"), ("Address", str(site.video))):
        field(label).send_keys(text)
    click("More")
    Select(field("Picture")).select_by_value("silhouettes")
    click("Show a picture")
    find("//img[@alt='One picture from the camera']")
    click("Draw an area")
    for offset in ((-300, -200), (-220, -200), (-220, -130)):
        shapes = firefox.find_element(By.CLASS_NAME, "shapes")
        webdriver.ActionChains(firefox).move_to_element_with_offset(shapes, *offset).click().perform()
    click("Finish the shape")
    firefox.switch_to.active_element.send_keys("door")
    click("Save")
    shows("fall.mp4 · door")

    shows("1 alert")
    click("Overview")
    click("Play back")
    sees_movement(SimpleNamespace(evaluate=lambda script: firefox.execute_script(f"return ({script})()")))
    click("Acknowledge", "//dialog")
    shows("acknowledged from the page")
    click("Close")
    shows("No open alert")
    for view, text in (
        ("Live", "Timeline"),
        ("Day", "1 fall"),
        ("Review", "Was it really"),
        ("Teach", "comes with actionstream"),
    ):
        click(view)
        shows(text)
    assert firefox.execute_script("return faults") == []
