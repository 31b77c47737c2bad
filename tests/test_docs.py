"""The manual's commands and links work."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path
from select import select

import pytest

from producers.kafka import deliver, make_producer
from producers.simulator import Camera, perform, write_session
from schemas.codec import EVENT
from schemas.records import Event
from streams.broker import in_memory_broker
from tests.brokers import run, use_broker, wait_until
from tests.manual import PAGES, ROOT, blocks, check_usage

ENDLESS = "# until Ctrl-C"
SCRIPT = ["empty", "wave_two", "kick", "bend", "other", "wave_two", "bend", "kick"]


def pages(chosen=PAGES):
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The files that pages may take for granted."""
    folder = tmp_path_factory.mktemp("examples")
    cameras = [Camera("north", 0), Camera("east", 90)]
    for seed, name in enumerate(("ann_1", "bob_1")):
        write_session(folder / "sessions" / name, perform(SCRIPT, seed=seed), cameras, zone="hall")
    site = (folder / "sessions/ann_1/site.toml").read_text()
    (folder / "site.toml").write_text(site.replace('source = "', 'source = "sessions/ann_1/'))
    shutil.copy(ROOT / "deploy/rules.toml", folder)
    shutil.copy(ROOT / "models/starter.model", folder / "hall.model")
    run("extract", "sessions/ann_1", "-o", "hall.avro", cwd=folder, check=True)
    return folder


@pytest.fixture
def shell(examples, tmp_path, monkeypatch, start_worker):
    """Runs a line in a copy of the examples, with a broker and a worker."""
    folder = shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("BROWSER", "true")

    def run_line(line):
        endless, log = line.endswith(ENDLESS), tmp_path / "line.log"
        with log.open("w") as out:
            process = subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", line],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )
        try:
            if endless:
                _let_it_start(process, log)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)
            allowed = (0, 130, -signal.SIGINT) if endless else (0,)
            assert process.wait(240) in allowed, f"{line}\n{log.read_text()}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    run_line.folder = folder
    with in_memory_broker() as address:
        use_broker(monkeypatch, address)
        worker = start_worker(wait=False)
        yield run_line
        worker.kill()


def _let_it_start(process, log):
    """Until it says something, as nearly all do, and a moment more for it to fail in."""
    with suppress(AssertionError):
        wait_until(lambda: log.stat().st_size or process.poll() is not None, timeout_s=40)
    with suppress(subprocess.TimeoutExpired):
        process.wait(1.5)


@pages()
def test_commands_and_options_exist(page):
    for block in blocks(page):
        for line in block.commands:
            check_usage(line)


@pages([page for page in PAGES if any(block.runs and block.commands for block in blocks(page))])
def test_commands_run(page, shell):
    for block in blocks(page):
        if block.title:
            (shell.folder / block.title).parent.mkdir(parents=True, exist_ok=True)
            (shell.folder / block.title).write_text(block.text)
        for line in block.commands if block.runs else ():
            shell(line)


@pages()
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("line", ["actionstream trian x", "A=1 actionstream events --jsn | head", "make dmeo"])
def test_a_wrong_command_is_noticed(line):
    with pytest.raises(Exception, match=r"trian|jsn|dmeo"):
        check_usage(line)


def test_the_python_page_runs_as_one_script_with_no_main_guard(examples, tmp_path):
    folder = shutil.copytree(examples, tmp_path / "examples")
    code = [block.text for block in blocks(ROOT / "docs/python.md") if block.language == "python" and not block.title]
    (folder / "page.py").write_text("\n".join(code))
    done = subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("wave_two from ") and "missing.mp4 does not exist" in done.stdout
    assert "'wave_two'" in done.stdout.splitlines()[-1]
    assert (folder / "people.png").exists() and (folder / "mine.model").exists()


def test_the_python_page_follows_events(memory_kafka):
    (code,) = [block.text for block in blocks(ROOT / "docs/python.md") if block.title == "follow.py"]
    producer, numbers = make_producer(memory_kafka), count()

    def printed():
        value = EVENT.encode(Event(str(next(numbers)), "started", "hall", "clap", 1, None, 2, 2, 1, ["north"], "m"))
        deliver(producer, [{"topic": memory_kafka.topics.events, "key": "hall", "value": value}])
        return select([script.stdout], [], [], 0)[0]

    with subprocess.Popen([sys.executable, "-u", "-c", code], stdout=subprocess.PIPE, text=True) as script:
        try:
            wait_until(printed)
            assert script.stdout.readline() == "hall clap started\n"
        finally:
            script.kill()
