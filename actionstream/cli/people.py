"""The `people` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import actionstream
from actionstream.cli.shared import CamerasOption, FinderOption, InputOption, InputsArgument, print_results

if TYPE_CHECKING:
    from actionstream.inputs.several import Result
    from actionstream.locating.looks import Look

app = typer.Typer()


@app.command(epilog="Example: actionstream people clip.mp4 --video seen.mp4")
def people(
    sources: InputsArgument,
    cameras: CamerasOption = None,
    input: InputOption = None,
    finder: FinderOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each camera and moment.")] = False,
    video: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Draw what it sees in this video; a folder for several inputs.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace OUT.")] = False,
) -> None:
    """Print who came and left in each input, and when a camera could not see, with no broker."""
    results = actionstream.people_in_each(
        sources,
        cameras=cameras,
        input_kind=input and input.value,
        finder=finder,
        video=video,
        overwrite=overwrite,
        outlines=as_json,
    )
    print_results(results, _json_lines if as_json else _text_lines, len(sources) > 1, as_json, "Nobody was seen.")


def _json_lines(result: Result[Look]) -> Iterator[str]:
    from pydantic_core import to_json  # it writes numbers several times as fast as the json module

    return (to_json(look.as_dict(), ensure_ascii=True).decode() for look in result.items if look.state != "ended")


def _text_lines(result: Result[Look]) -> Iterator[str]:
    from actionstream.locating.changes import changes_in

    return (f"{each.time_s:8.2f} s   {each.camera}: {each.text}" for each in changes_in(result.items, result.live))
