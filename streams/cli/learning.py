"""`train` and `recognize`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.shared import (
    CamerasOption,
    DataArgument,
    InputOption,
    MethodOption,
    MethodSettingsOption,
    progress_bars,
    split_names,
    split_settings,
)

if TYPE_CHECKING:
    from schemas.records import Event

app = typer.Typer()


@app.command(epilog="Example: actionstream train sessions -o hall.model")
def train(
    data: DataArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    method: MethodOption = "default",
    input: InputOption = None,
    option: MethodSettingsOption = None,
    keep_starter: Annotated[
        bool, typer.Option("--keep-starter", help="Add these actions to the starter model's, rather than start afresh.")
    ] = False,
    held_out: Annotated[bool, typer.Option(help="Also train on part of the data, to score the rest.")] = True,
) -> None:
    """Learn actions from labelled data, and write a model file."""
    from streams.training import train_files

    options = split_settings(option) | ({"keep_starter": "true"} if keep_starter else {})
    with progress_bars() as progress:
        model = train_files(data, output, method, input and input.value, options, progress, held_out)
    for warning in model.card["warnings"]:
        typer.echo(f"warning: {warning}", err=True)
    typer.echo(f"Wrote {output}: {method} model {model.id}, {len(model.data) // 1000} KB")
    figures = model.card["held_out"]
    width = max(map(len, model.card["examples"]))
    for action, examples in model.card["examples"].items():
        score = figures and figures["actions"].get(action)
        left_out = f"; left out, {score['right']} of {score['total']} right" if score else ""
        typer.echo(f"  {action:{width}}  {examples} example{'s' * (examples > 1)}{left_out}")
    if figures:
        found = "" if figures["f1_50"] is None else f"; finding them unaided, segment F1 {figures['f1_50']:.2f}"
        typer.echo(f"Leaving out {figures['split']}: {figures['accuracy']:.0%} of actions named rightly{found}")
    elif held_out:
        typer.echo("No part of the data could be left out and scored, so the model is untested.")


@app.command(epilog="Example: actionstream recognize clip.mp4")
def recognize(
    source: Annotated[
        str,
        typer.Argument(metavar="INPUT", help="A session, recording, site file, video, stream URL or webcam number."),
    ],
    model: Annotated[
        Path | None, typer.Option(help="Without it: the models that a recording names, else the starter.")
    ] = None,
    cameras: CamerasOption = None,
    input: InputOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each finished action.")] = False,
) -> None:
    """Print the actions in an input, with no broker."""
    from models.engine import Engine
    from models.registry import starter_model
    from schemas.model_file import read_model
    from streams.inputs import open_input

    chosen = read_model(model) if model else starter_model()
    opened = open_input(source, split_names(cameras), input and input.value)
    engine = Engine(chosen, None if model else opened.models.__getitem__)
    finished = 0

    def show(events: "list[Event]") -> None:
        nonlocal finished
        for event in events:
            finished += event.phase == "ended"
            if event.phase == "ended" or (opened.live and not as_json):
                typer.echo(_line(event, opened.origin_us, as_json))

    try:
        for batch in opened.batches():
            show(engine.process(batch))
    except KeyboardInterrupt:
        if not opened.live:
            raise
    show(engine.finish())
    if not finished and not as_json:
        typer.echo("No action was found.", err=True)


def _line(event: "Event", origin_us: int, as_json: bool) -> str:
    start_s, detected_s = (event.start_us - origin_us) / 1e6, (event.detected_us - origin_us) / 1e6
    if event.end_us is None:
        return f"{start_s:8.2f} s to          ... {event.zone}: {event.action}"
    end_s = (event.end_us - origin_us) / 1e6
    if not as_json:
        return f"{start_s:8.2f} s to {end_s:8.2f} s   {event.zone}: {event.action} ({event.confidence:.0%})"
    times = {"start_s": start_s, "end_s": end_s, "detected_s": detected_s}
    return json.dumps(
        {"zone": event.zone, "action": event.action, **times, "confidence": event.confidence, "cameras": event.cameras}
    )
