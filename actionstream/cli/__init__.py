"""The `actionstream` command. Command modules import heavy libraries inside their functions, to keep --help quick."""

import atexit
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from actionstream.cli import (
    alerting,
    cameras,
    demo,
    evaluating,
    learning,
    marking,
    people,
    running,
    streaming,
    summary,
    web,
    weights,
)
from schemas.errors import UserError, error_text

app = typer.Typer(
    help="Action events from fixed cameras, without sending or storing video.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (
    demo,
    running,
    learning,
    marking,
    people,
    evaluating,
    cameras,
    weights,
    streaming,
    alerting,
    summary,
    web,
):
    app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"actionstream {version('actionstream')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Matrices here are small: BLAS threads only burn CPU while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as on Ctrl-C
    # Python drops its handlers as it exits, and a stop at that moment would make finished work look killed.
    atexit.register(signal.signal, signal.SIGTERM, signal.SIG_IGN)
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"error: {error_text(error)}")
