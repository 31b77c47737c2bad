"""Runs `actionstream run` as a user does, and looks at it through its output, its report and its page."""

import json
import os
import signal
import subprocess
import urllib.request
from contextlib import suppress

import psutil
from typer.testing import CliRunner

from actionstream.cli import app
from actionstream.service.folder import DataFolder
from producers.simulator import perform, ring, write_session
from schemas.settings import Settings
from tests.brokers import ACTIONSTREAM, end, wait_until

WARD = "ward_seven"  # no other word in a data folder holds this name


def write_fall(folder):
    """Gives the lines of a site file for a zone whose video shows one fall."""
    show = perform([("empty", 0.5), ("stand", 1), "fall"], seed=1)
    site = write_session(folder, show, ring(1), "silhouettes", WARD) / "site.toml"
    return site.read_text().replace('source = "', f'source = "{folder}/')


def camera_table(zone, name, source, **more):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"source": str(source), **more}.items()]
    return "\n".join([f"[zones.{zone}.cameras.{name}]", *lines, ""])


def command(*arguments, **options):
    """In this process, which spares the imports. Gives the exit status and the output; a UserError is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    return result.exit_code, result.output


def files_naming(folder, word):
    paths = (path for path in folder.rglob("*") if word in path.name or path.is_file())
    return sorted(path.name for path in paths if word in path.name or word.encode() in path.read_bytes())


class Site:
    def __init__(self, data, *arguments, program=(*ACTIONSTREAM, "run", "--port", "0"), environment=()):
        self.data, self.folder = data, DataFolder(data)
        self._program, self.arguments, self._environment = program, arguments, dict(environment)
        self._out, self._err = (data.with_name(f"{data.name}.{name}") for name in ("out", "err"))
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        end(self.process)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        print(self.errors)  # shown if a test fails

    def start(self):
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a background job, whose children would too
            signal.signal(signal.SIGINT, signal.default_int_handler)
        with self._out.open("w") as out, self._err.open("a") as err:
            options = {"stdout": out, "stderr": err, "env": os.environ | self._environment}
            words = [*self._program, *self.arguments, "--data", self.data]
            self.process = subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self.wait_for_processes()
        return self

    def cut_power(self):
        processes = psutil.Process(self.process.pid).children(recursive=True)
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        wait_until(lambda: not any(map(is_alive, processes)), what="the end of every process")

    @property
    def lines(self):
        return self._out.read_text().split("\n")[:-1]

    @property
    def errors(self):
        return self._err.read_text()

    @property
    def alerts(self):
        """Those that it has printed since its last start."""
        return [json.loads(line) for line in self.lines[1:]]

    @property
    def report(self):
        assert self.process.poll() is None, f"the site has stopped:\n{self.errors}"
        return self.folder.report() or {"processes": [], "cameras": [], "paused": True}

    @property
    def pids(self):
        return {each["name"]: each["pid"] for each in self.report["processes"]}

    @property
    def settings(self):
        return Settings(broker=self.report["broker"]["address"], prefix=self.report["broker"]["prefix"])

    def wait_for_processes(self):
        def all_work():
            report = self.report
            return not report["paused"] and not any(each["problem"] for each in report["processes"])

        wait_until(all_work, 180, what="every process")

    def status(self):
        code, output = command("status", "--json", "--data", self.data)
        found = json.loads(output.splitlines()[-1])
        assert code == (0 if found["ok"] else 1)
        return found

    def wait_until_well(self):
        latest = {}
        try:
            wait_until(lambda: latest.update(self.status()) or latest["ok"], what="a good status")
        finally:
            print(latest["problems"])
        return latest

    def get(self, path):
        address, _, token = self.lines[0].partition("?token=")
        request = urllib.request.Request(address + path, headers={"Authorization": f"Bearer {token}"})
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    def history(self, zone):
        """The events that the page shows, the oldest first."""
        return self.get(f"api/events?zone={zone}")["events"][::-1]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
