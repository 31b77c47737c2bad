"""How benchmarks take their one option and print their rows."""

import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from schemas.errors import UserError

Row = tuple[str, str, str, str]
Quick = Annotated[bool, typer.Option("--quick", help="Use small inputs: the figures are rougher.")]
PIPE_WIDTH = 180


def show(sections: Iterable[tuple[str, Sequence[Row]]]) -> None:
    table = Table("Benchmark", "What", "Ours", "Alternative or floor", "Ratio")
    for topic, rows in sections:
        for index, row in enumerate(rows):
            table.add_row("" if index else topic, *map(Text, row))
        table.add_section()
    Console(width=None if sys.stdout.isatty() else PIPE_WIDTH).print(table)


def rows_of(topic: str, quick: bool) -> list[Row]:
    """A benchmark that lacks a program or data set says so in its row."""
    try:
        return import_module(f"benchmarks.{topic}").run(quick)
    except UserError as error:
        return [(f"not measured: {error}", "", "", "")]


def main(run: Callable[[bool], Sequence[Row]]) -> None:
    def command(quick: Quick = False) -> None:
        try:
            show([("", run(quick))])
        except UserError as error:
            sys.exit(f"error: {error}")

    typer.run(command)
