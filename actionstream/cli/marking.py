"""`mark` and `retrain`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import actionstream
from actionstream.cli.shared import FinderOption, InputOption, MethodSettingsOption, progress_bars, split_settings

app = typer.Typer()
mark_app = typer.Typer(
    help="Say what really happened, for `retrain`.", no_args_is_help=True, epilog="Example: actionstream mark list"
)
app.add_typer(mark_app, name="mark")


def _site_marks(context: typer.Context, folder: Path) -> Path:
    """Those of a site belong in its data folder, where the page, `backup` and `erase` find them."""
    from actionstream.service.folder import DataFolder
    from schemas.settings import load_settings

    if (source := context.get_parameter_source("marks")) and source.name != "DEFAULT":
        return folder
    site = DataFolder((settings := load_settings(find_site=False)).data_folder)
    return site.marks if settings.data or site.report() else folder


TIME_HELP = "ISO 8601, a time of day or Unix seconds; with --in, the time from its start."
EventArgument = Annotated[str, typer.Argument(metavar="EVENT", help=f"Its id, or a time within it: {TIME_HELP}")]
MarksOption = Annotated[
    Path,
    typer.Option(metavar="DIR", callback=_site_marks, help="The folder of marks. A running site has its own."),
]
ZoneOption = Annotated[str | None, typer.Option(help="Where it was.")]
InOption = Annotated[
    Path | None, typer.Option("--in", metavar="INPUT", help="A recording, session or video. Without it: the broker.")
]
ModelOption = Annotated[Path | None, typer.Option(help="With --in: the model that `recognize` was given.")]


@mark_app.command("right", help="The event was right.", epilog="Example: actionstream mark right 14:30:05 --zone hall")
@mark_app.command(
    "wrong",
    help="The event was no action, or another action.",
    epilog="Example: actionstream mark wrong 14:30:05 --as bend",
)
def mark_event(
    context: typer.Context,
    event: EventArgument,
    action: Annotated[
        str | None, typer.Option("--as", metavar="ACTION", help="What a wrong event was. Without it: no action at all.")
    ] = None,
    zone: ZoneOption = None,
    subject: Annotated[
        int | None, typer.Option(metavar="N", help="Whose event, if there were several at once.")
    ] = None,
    source: InOption = None,
    model: ModelOption = None,
    input: InputOption = None,
    finder: FinderOption = None,
    marks: MarksOption = Path("marks"),
) -> None:
    mark = actionstream.mark(
        event,
        "right" if context.info_name == "right" else "wrong",
        action,
        marks=marks,
        zone=zone,
        subject=subject,
        input=source,
        model=model,
        input_kind=input and input.value,
        finder=finder,
    )
    typer.echo(mark)


@mark_app.command(epilog="Example: actionstream mark missed fall 14:30:05 14:30:07 --zone hall")
def missed(
    action: Annotated[str, typer.Argument(metavar="ACTION")],
    start: Annotated[str, typer.Argument(metavar="START", help=TIME_HELP)],
    end: Annotated[str, typer.Argument(metavar="END")],
    zone: ZoneOption = None,
    source: InOption = None,
    model: ModelOption = None,
    input: InputOption = None,
    finder: FinderOption = None,
    marks: MarksOption = Path("marks"),
) -> None:
    """An action gave no event."""
    kind = input and input.value
    typer.echo(
        actionstream.mark_missed(
            action, start, end, marks=marks, zone=zone, input=source, model=model, input_kind=kind, finder=finder
        )
    )


@mark_app.command("list", epilog="Example: actionstream mark list --json")
def list_marks(
    marks: MarksOption = Path("marks"),
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each mark.")] = False,
) -> None:
    """Print the marks."""
    for each in (found := actionstream.read_marks(marks)):
        typer.echo(json.dumps(each.model_dump() | {"verdict": each.verdict}) if as_json else each)
    if not found:
        typer.echo(f"There are no marks in {marks}.", err=True)


@mark_app.command(epilog="Example: actionstream mark remove 3fa4c1d29b07")
def remove(id: Annotated[str, typer.Argument(metavar="MARK")], marks: MarksOption = Path("marks")) -> None:
    """Delete a mark, with its silhouettes."""
    actionstream.unmark(id, marks=marks)
    typer.echo(f"removed the mark {id}")


@app.command(epilog="Example: actionstream retrain recordings -o hall-2.model --zone hall")
def retrain(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DATA...]", help="What the running model was trained on. The starter needs none."),
    ] = None,
    marks: MarksOption = Path("marks"),
    zone: Annotated[str | None, typer.Option(help="Whose model is the running one. Without it: the marks'.")] = None,
    model: Annotated[Path | None, typer.Option(help="The running model, as a file or `starter`.")] = None,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", help="Compare on this too, without training on it.")
    ] = None,
    option: MethodSettingsOption = None,
    input: InputOption = None,
    finder: FinderOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the comparison as one JSON object.")] = False,
) -> None:
    """Train again with the marks, and show what got better and worse. It publishes nothing."""
    with progress_bars() as progress:
        result = actionstream.retrain(
            data,
            output,
            marks=marks,
            model=model,
            zone=zone,
            test=test,
            options=split_settings(option),
            input_kind=input and input.value,
            finder=finder,
            progress=progress,
        )
    for warning in result.warnings:
        typer.echo(f"warning: {warning}", err=True)
    typer.echo(json.dumps(result.figures) if as_json else f"Wrote {output}: {result}")
