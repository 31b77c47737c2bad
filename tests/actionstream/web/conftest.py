"""Starting the page costs more than most of its tests, so those of one file share one, and one browser."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from benchmarks._browser import chromium
from producers.kafka import connect
from schemas.settings import Settings
from streams.broker import in_memory_broker
from tests.actionstream.web.stage import Site
from tests.brokers import ACTIONSTREAM, end


@pytest.fixture
def site(memory_kafka, spawn, tmp_path):
    """A page of the test's own, for one that stops it."""
    return Site(spawn, tmp_path / "web").connected()


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    """Give each test zones and recordings of its own. `.settings` are the broker's."""
    with in_memory_broker() as address, ExitStack() as stack:
        connect(settings := Settings(broker=address))

        def spawn(*arguments, **options):
            command = [*ACTIONSTREAM, *map(str, arguments)]
            process = subprocess.Popen(command, text=True, env=os.environ | settings.environment(), **options)
            stack.callback(end, process)
            stack.callback(process.send_signal, signal.SIGCONT)
            return process

        folder = tmp_path_factory.mktemp("web")
        site = Site(spawn, folder, "--site", folder / "site.toml", "--rules", folder / "rules.toml").connected()
        site.settings = settings
        yield site


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or the page asks any other host for anything."""

    faults = []
    expect.set_options(timeout=60_000)
    options = {"timezone_id": "Europe/Berlin", "locale": "en-GB", "ignore_https_errors": True}
    with browser.new_context(viewport={"width": 1280, "height": 800}, **options) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: "://127.0.0.1:" in request.url[:18] or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert not faults
