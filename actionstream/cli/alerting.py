"""The `alerts` and `acknowledge` commands."""

import getpass
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import actionstream
from actionstream.cli.shared import FinderOption
from schemas.errors import UserError

if TYPE_CHECKING:
    from streams.alerts.alert import Alert, AlertChange
    from streams.alerts.rules import Rules

app = typer.Typer()


@app.command(epilog="Example: actionstream alerts rules.toml --dry-run fall.mp4")
def alerts(
    rules: Annotated[Path, typer.Argument(metavar="RULES", help="A TOML file of rules and channels.")],
    source: Annotated[
        str | None,
        typer.Argument(metavar="[INPUT]", help="With --dry-run: a recording, session or video in place of the broker."),
    ] = None,
    include_replays: Annotated[
        bool, typer.Option("--include-replays", help="Let replayed recordings raise alerts too.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the alerts that past events would raise, send none, and exit.")
    ] = False,
    test: Annotated[
        str | None, typer.Option(metavar="CHANNEL", help="Send a test message to this channel, and exit.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where to keep offsets, cool-downs, and open and undelivered alerts. "
            "By default, a file for these rules in ~/.local/state/actionstream.",
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="For INPUT. Without it: the models that a recording names, else the starter.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="When a video begins, for rules with hours. By default, now.")
    ] = None,
    finder: FinderOption = None,
) -> None:
    """Send alerts by rules, to webhooks, MQTT, Apprise or standard output."""
    from schemas.settings import load_settings
    from streams.alerts.rules import read_rules

    if source is None and (model or start or finder):
        raise UserError("--model, --start and --finder go with --dry-run and an input")
    if source is not None and not dry_run:
        raise UserError(f"{source} can be tried only with --dry-run")
    if test is not None and dry_run:
        raise UserError("give --dry-run or --test, not both")
    if test is not None:
        from streams.alerts.channel_check import send_test

        print(send_test(read_rules(rules), test, rules), file=sys.stderr)
    elif source is not None:
        _print_dry_run(_dry_run_of_input(read_rules(rules), source, model, start, finder), source)
    elif dry_run:
        from streams.alerts.dry_run import over_topics

        _print_dry_run(over_topics(load_settings(), read_rules(rules), include_replays), "past events")
    else:
        from streams.alerts.service import serve
        from streams.edited_file import EditedFile

        with suppress(KeyboardInterrupt):
            serve(load_settings(), EditedFile(rules, "rules file"), state=state, include_replays=include_replays)


def _dry_run_of_input(
    rules: Rules, name: str, model: Path | None, start: str | None, finder: str | None
) -> Iterable[Alert]:
    from actionstream.api.model_argument import model_of
    from actionstream.inputs.opening import open_input
    from actionstream.offline.worker_records import worker_records
    from schemas.records import SECOND_US
    from schemas.times import parse_time
    from streams.alerts.dry_run import over_records
    from streams.alerts.misspellings import unknown_names

    start_us = parse_time(start, rules.timezone) if start else int(time.time()) * SECOND_US
    chosen, source = model_of(model) if model else None, open_input(name, finder=finder)
    if cameras := getattr(source, "cameras", None):  # a recording does not say what its site had
        for problem in unknown_names(rules, cameras):
            print(problem, file=sys.stderr)
    return over_records(worker_records(source, chosen, start_us), rules)


def _print_dry_run(messages: Iterable[Alert], origin: str) -> None:
    raised = 0
    for message in messages:
        print(message.model_dump_json(), flush=True)
        raised += getattr(message, "change", "raised") == "raised"
    print(f"alerts that {origin} would have raised: {raised}; none was sent", file=sys.stderr)


@app.command(epilog="Example: actionstream acknowledge --zone bedroom")
def acknowledge(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Alerts' ids, or their first 6 or more characters.")
    ] = None,
    zone: Annotated[str | None, typer.Option(help="Every alert that waits in this zone.")] = None,
    rule: Annotated[str | None, typer.Option(help="Every alert of this rule that waits.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every alert that waits.")] = False,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who answers. By default, your user name.")] = None,
    false_alarm: Annotated[bool, typer.Option("--false-alarm", help="Also mark them as false.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each alert.")] = False,
) -> None:
    """Stop alerts' repeats and escalation. With none chosen, list the open ones."""
    if listing := not (ids or zone or rule or everything):
        chosen = actionstream.open_alerts()
    else:
        zone = zone or ("*" if everything else None)
        chosen = actionstream.acknowledge(ids, zone=zone, rule=rule, by=by or _user_name(), false_alarm=false_alarm)
    for alert in chosen:
        print(alert.model_dump_json() if as_json else _line(alert))
    if not chosen:
        print("No alert is open." if listing else "No such alert waits to be acknowledged.", file=sys.stderr)
    elif not listing and any(alert.acknowledged_by is None for alert in chosen):
        print("The alert process has not confirmed this. It takes effect when that process next runs.", file=sys.stderr)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except OSError:  # a container's user can have no name
        return ""


def _line(alert: AlertChange) -> str:
    who = f" by {alert.acknowledged_by}" if alert.acknowledged_by and alert.state == "acknowledged" else ""
    state = f"{alert.state}{who}{', a false alarm' * alert.false_alarm}"
    return f"{alert.alert_id[:8]}  {alert.rule}, {state}  {alert.message}"
