"""Commands around the broker: `broker`, `worker`, `events`, `record`, `replay` and `model`."""

import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import actionstream
from actionstream.cli import model_commands
from schemas.errors import UserError

app = typer.Typer()
app.add_typer(model_commands.app, name="model")

LATE_START_US = 5_000_000  # a camera sends a record at least every second

IdleExitOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0, help="Stop once nothing has come for this long.")
]


@app.command(epilog="Example: actionstream broker --apache")
def broker(
    apache: Annotated[
        bool, typer.Option("--apache", help="Apache Kafka, with its data on disk. Needs Java 25 and Maven.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="With --apache. Without it: 9092, or any if that is taken.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --apache. Without it: ~/.local/share/actionstream/kafka.")
    ] = None,
) -> None:
    """Run a broker on loopback, and print its address. Without --apache it is in memory, for trying things out."""
    from schemas.settings import KAFKA_PORT, user_folder
    from streams.broker import ApacheBroker, free_port, in_memory_broker

    def announce(address: str) -> None:
        typer.echo(address)
        typer.echo(f"In other terminals: export ACTIONSTREAM_BROKER={address}\nCtrl-C stops the broker.", err=True)

    if not apache and (port or data):
        raise UserError("--port and --data need --apache: the in-memory broker picks its port and has no disk")
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if not apache:
            with in_memory_broker() as address:
                announce(address)
                while True:
                    time.sleep(3600)
        folder = data or user_folder("XDG_DATA_HOME", ".local/share") / "kafka"
        with ApacheBroker(folder, port or free_port(KAFKA_PORT)) as kafka:
            announce(kafka.address)
            kafka.wait()


@app.command(epilog="Example: ACTIONSTREAM_BROKER=127.0.0.1:9092 actionstream worker")
def worker(verbose: Annotated[bool, typer.Option("--verbose", help="Log what Faust is doing.")] = False) -> None:
    """Turn feature records into events. It is `faust -A streams.app worker`; more workers share the zones."""
    from producers.child_process import import_path

    if sys.platform == "win32":  # where exec would leave it running out of reach of Ctrl-C
        raise UserError("a worker does not run on Windows: use WSL 2 or the container image")
    command = [sys.executable, "-P", "-m", "streams.worker", *(["-l", "info"] if verbose else ["--quiet"]), "worker"]
    os.execve(sys.executable, command, os.environ | {"PYTHONPATH": import_path()})


@app.command(epilog="Example: actionstream events --from-start --idle-exit 2 --json")
def events(
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest event kept.")] = False,
    idle_exit: IdleExitOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each event.")] = False,
    zone: Annotated[str | None, typer.Option(help="Only this zone.")] = None,
    presence: Annotated[
        bool, typer.Option("--presence", help="Instead of actions: arrivals, departures, postures and areas.")
    ] = False,
) -> None:
    """Print events as they come, each once."""
    from schemas.settings import load_settings
    from streams.reading import event_json, event_line, presence_json, presence_line

    kinds: dict[bool, tuple[Callable[..., Any], ...]] = {
        False: (actionstream.follow, event_json, event_line),
        True: (actionstream.follow_presence, presence_json, presence_line),
    }
    follow, fields_of, line_of = kinds[presence]
    found = follow(zone, from_start=from_start, idle_exit_s=idle_exit)
    with suppress(KeyboardInterrupt), closing(found):
        if not as_json:
            typer.echo(f"Reading events at {load_settings().broker}.", err=True)
        for event in found:
            typer.echo(json.dumps(fields_of(event)) if as_json else line_of(event))


@app.command(epilog="Example: actionstream record -o hall.avro --zone hall --duration 60")
def record(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RECORDING", help="The file to write.")],
    zone: Annotated[str | None, typer.Option(help="Without it: every live zone.")] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest record kept.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Begin then: ISO 8601, a time of day or Unix seconds.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Stop then. It may be past.")] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, max=1e9, help="Stop this long after the beginning.")
    ] = None,
    idle_exit: IdleExitOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace RECORDING.")] = False,
) -> None:
    """Save feature records, with the models that they ran under, to a file: live until Ctrl-C, or for a past time."""
    from schemas.settings import load_settings
    from schemas.times import local_time, parse_time
    from streams.recordings import recorder

    if from_start and (since or duration is not None):
        raise UserError("--from-start goes with neither --since nor --duration")
    if until and duration is not None:
        raise UserError("give --until or --duration, not both")
    since_us = 0 if from_start else parse_time(since) if since else None
    begin_us = time.time_ns() // 1000 if since_us is None else since_us
    until_us = parse_time(until) if until else None if duration is None else begin_us + round(duration * 1e6)
    if until_us is not None and until_us <= begin_us:
        raise UserError("the recording would end before it begins; for a past time, give --since or --from-start")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    count = recorder.record(
        load_settings(),
        output,
        zone,
        since_us,
        until_us,
        stop,
        idle_exit_s=idle_exit,
        overwrite=overwrite,
        on_ready=lambda: typer.echo(f"Recording to {output}. Ctrl-C stops.", err=True),
    )
    if not count:
        typer.echo(f"warning: no camera of {f'zone {zone}' if zone else 'any zone'} reported in that time", err=True)
    elif since and since_us and (first_us := _first_record_us(output)) > since_us + LATE_START_US:
        late = f"warning: the records begin at {local_time(first_us)}"
        typer.echo(f"{late}: the broker no longer has earlier ones, or no camera reported", err=True)
    typer.echo(f"wrote {count} records to {output}")


def _first_record_us(path: Path) -> int:
    from schemas.recording import Recording
    from schemas.records import Features

    return next((entry.appended_us for entry in Recording(path) if isinstance(entry, Features)), 0)


@app.command(epilog="Example: actionstream replay hall.avro --speed max")
def replay(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING")],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="A file, a published id or `starter`. Without it: the models that it was recorded with, if any, "
            "or else the one in force.",
        ),
    ] = None,
    zone: Annotated[str | None, typer.Option(help="The new zone's name. Without it, one is made up.")] = None,
    speed: Annotated[str, typer.Option(metavar="X|max", help="Times real time.")] = "1",
) -> None:
    """Send a recording through the workers, and print its new zone name. Its events are marked as replayed."""
    from schemas.recording import Recording
    from schemas.settings import load_settings
    from streams.recordings import replayer
    from streams.topics.model_table import named_model

    try:
        factor = math.inf if speed.lower() == "max" else float(speed.lower().removesuffix("x"))
    except ValueError:
        factor = 0
    if not factor > 0:
        raise UserError(f"--speed is a number above 0 or `max`, not {speed!r}")
    settings, opened = load_settings(), Recording(recording)
    chosen = named_model(settings, model) if model else None
    count = replayer.replay(settings, opened, chosen, zone, factor, on_zone=typer.echo)
    typer.echo(f"replayed {count} records", err=True)
