"""The demo as a user runs it. Its own session makes anything that it leaves behind easy to find."""

import os
import pty
import re
import signal
import subprocess
import urllib.request

import pytest

from tests.brokers import wait_until

EVENT_LINE = re.compile(r" *[\d.]+ s +(started|ended) +(\w+) +(?:confidence \S+|\S+ to \S+ s) +(\w+)")


def assert_nothing_is_left(demo):
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)


def test_without_a_terminal_it_prints_true_events_and_ends(spawn, monkeypatch, tmp_path):
    monkeypatch.setenv("ACTIONSTREAM_BROKER", "127.0.0.1:1")  # the user's own, which it must leave alone
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    demo = spawn("demo", cwd=tmp_path, start_new_session=True, **pipes)
    output, errors = demo.communicate(timeout=240)

    assert demo.returncode == 0, errors
    events = EVENT_LINE.findall(output)
    assert [phase for phase, _, _ in events] == ["started", "ended"] * (len(events) // 2)
    assert all(action == really for _, action, really in events), output
    assert len(events) >= 18, output
    assert f"Recognised {len(events) // 2} of 10 actions. False events: 0." in errors
    assert_nothing_is_left(demo)
    assert not list(tmp_path.iterdir())


def test_in_a_terminal_it_opens_the_page_and_stops_cleanly(spawn, monkeypatch, tmp_path):
    opened = tmp_path / "opened"
    monkeypatch.setenv("BROWSER", f"sh -c 'echo %s > {opened}'")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    screen, terminal = pty.openpty()
    demo = spawn("demo", stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, start_new_session=True)
    os.close(terminal)
    with os.fdopen(screen) as lines:
        assert next(filter(None, map(EVENT_LINE.match, lines))).groups() == ("started", "wave_two", "wave_two")
        address = wait_until(lambda: opened.exists() and opened.read_text().strip())
        with urllib.request.urlopen(address, timeout=30) as page:
            assert b"<html" in page.read()
        demo.send_signal(signal.SIGINT)
        errors = demo.communicate(timeout=60)[1]

    assert demo.returncode == 0
    assert address.partition("?")[0] in errors
    assert "Traceback" not in errors
    assert_nothing_is_left(demo)
