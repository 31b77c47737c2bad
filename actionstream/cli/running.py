"""`run`, and the commands that operate it."""

import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from actionstream.cli.shared import FinderOption
from schemas.errors import UserError

if TYPE_CHECKING:
    from actionstream.service.folder import DataFolder
    from schemas.settings import Settings

app = typer.Typer()

STREAM = Path("-")
DataOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="The data folder. Without it: ACTIONSTREAM_DATA, or ~/.local/share/actionstream/site."
    ),
]


@app.command(epilog="Example: actionstream run site.toml --rules rules.toml")
def run(
    site: Annotated[
        str | None,
        typer.Argument(
            metavar="[SITE]",
            help="A site file, a video, a stream's URL or a webcam's number. "
            "Without it: site.toml in the data folder, which the page can fill.",
        ),
    ] = None,
    rules: Annotated[
        Path | None,
        typer.Option(
            "--rules",
            metavar="RULES",
            help="Without it: rules.toml in the data folder, which at first alerts on a fall, "
            "somebody on the floor and a blind zone.",
        ),
    ] = None,
    data: DataOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's. 0 takes a free one.")] = 8470,
    host: Annotated[str, typer.Option(help="The page's. 0.0.0.0 opens it to other machines.")] = "127.0.0.1",
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    finder: FinderOption = None,
    keep_days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="How long the history is stored. Without it: 90.")
    ] = None,
    keep_mb: Annotated[
        int | None, typer.Option(min=1, help="The history's size; silhouettes go first. Without it: 1000.")
    ] = None,
    apache: Annotated[
        bool, typer.Option("--apache", help="Use Apache Kafka, which keeps a day of silhouettes. Needs Java and Maven.")
    ] = False,
) -> None:
    """Run a whole site: cameras, a broker, a worker, alerts and the page. Prints the page's address, then alerts."""
    from actionstream.service import planning
    from actionstream.service.folder import DataFolder
    from actionstream.service.supervisor import Page, Plan, run_site
    from schemas.settings import load_settings

    folder, settings = DataFolder.chosen(data), load_settings(False, **{"finder": finder} if finder else {})
    if apache and "broker" in settings.model_fields_set:
        raise UserError("--apache starts a broker, but ACTIONSTREAM_BROKER names one: leave out one of the two")
    with folder.running():
        cameras, rules_file = planning.cameras_job(site, folder), planning.rules_file(rules, folder)
        page = Page(host, planning.usable_port(host, port), open_browser, keep_days, keep_mb)
        run_site(Plan(folder, settings, cameras, rules_file, page, apache or folder.kafka.is_dir()))


@app.command(epilog="Example: actionstream status --json")
def status(
    data: DataOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say how each process, zone, camera, model and channel is doing. The exit status is 1 if anything is wrong."""
    from actionstream.service.status import site_status
    from actionstream.service.status_text import status_lines

    found = site_status(*_site_in(data))
    typer.echo(json.dumps(found.as_json()) if as_json else "\n".join(status_lines(found)))
    if found.problems:
        raise typer.Exit(1)


@app.command(epilog="Example: actionstream backup site.zip")
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The ZIP file to write, or - for standard output.")],
    data: DataOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Write a site's history, alerts, models, recordings, marks, site file and rules to one file, while it runs."""
    from actionstream.service.backup import back_up, back_up_to_stream
    from actionstream.service.folder import DataFolder
    from actionstream.service.wording import size_text

    if file == STREAM:
        if sys.stdout.isatty():
            raise UserError("a backup is not text: send standard output to a file, or name one")
        back_up_to_stream(DataFolder.chosen(data), sys.stdout.buffer)
        return
    count = back_up(folder := DataFolder.chosen(data), file, overwrite)
    typer.echo(f"Wrote {file}: {count} files of {folder.path}, {size_text(file.stat().st_size)}.")


@app.command(epilog="Example: actionstream restore site.zip")
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `backup` wrote, or - for standard input.")],
    data: DataOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Delete the site that is in the data folder.")] = False,
) -> None:
    """Put a backup into a data folder, on this machine or another."""
    from actionstream.service import backup
    from actionstream.service.folder import DataFolder

    folder = DataFolder.chosen(data)
    if file == STREAM:
        made = backup.restore_from_stream(sys.stdin.buffer, folder, overwrite)
    else:
        made = backup.restore(file, str(file), folder, overwrite)
    typer.echo(f"Restored the backup of {made.astimezone():%Y-%m-%d %H:%M:%S}.")
    typer.echo(f"Start it with: actionstream run --data {shlex.quote(str(folder.path))}")


@app.command(epilog="Example: actionstream erase --zone hall --since 14:00 --until 15:30")
def erase(
    zone: Annotated[str, typer.Option(help="Whose data.")],
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="From then on: ISO 8601, a time of day or Unix seconds.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to then. Without it: now.")] = None,
    data: DataOption = None,
    keep_recordings: Annotated[
        bool, typer.Option("--keep-recordings", help="Only list the data folder's recordings and marks that hold it.")
    ] = False,
    search: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="List the recordings there that hold it; may be repeated.")
    ] = None,
    state: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The state file of a separate `alerts`; may be repeated.")
    ] = None,
    purge_broker: Annotated[
        bool | None,
        typer.Option(
            "--purge-broker/--no-purge-broker",
            help="Delete Kafka's copy too, which takes records of other zones with it. "
            "Without it: yes for the broker of `run --apache`, no for your own.",
        ),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Ask nothing.")] = False,
) -> None:
    """Remove a zone's silhouettes, joints, events and alerts from every store, for good."""
    from actionstream.service.erasing import Eraser, Request
    from schemas.times import parse_time

    def ask(question: str) -> bool:
        with suppress(typer.Abort):  # a script has no answer to read
            return yes or typer.confirm(question, err=True)
        typer.echo(err=True)
        return False

    since_us, until_us = (None if text is None else parse_time(text) for text in (since, until))
    request = Request(zone, since_us, until_us, keep_recordings, search or (), state or (), purge_broker)
    in_terminal = bool(sys.stdin and sys.stdin.isatty())
    Eraser(*_site_in(data), request).run(ask if in_terminal else lambda _: True, confirm_loss=ask)


def _site_in(data: Path | None) -> tuple[DataFolder, Settings]:
    """With the broker of the site that runs there, if one does."""
    from actionstream.service.folder import DataFolder
    from schemas.settings import load_settings

    folder = DataFolder.chosen(data)
    broker = (folder.report() or {}).get("broker")
    return folder, load_settings(False, **{"broker": broker["address"], "prefix": broker["prefix"]} if broker else {})
