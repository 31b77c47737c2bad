"""Runs every benchmark, each in a process of its own so that none warms or burdens another, and prints one table."""

import ast
import multiprocessing
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.table import Quick, Row, rows_of, show


def topics() -> list[str]:
    return [
        path.stem
        for path in sorted(Path(__file__).parent.glob("[!_]*.py"))
        if any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in ast.parse(path.read_bytes()).body)
    ]


def main(
    chosen: Annotated[list[str] | None, typer.Argument(metavar="[TOPIC...]", help="Only these benchmarks.")] = None,
    quick: Quick = False,
) -> None:
    known = topics()
    if unknown := set(chosen or ()) - set(known):
        sys.exit(f"error: there is no benchmark {unknown.pop()}; they are {', '.join(known)}")
    sections: dict[str, list[Row]] = {}
    failed = False
    for topic in chosen or known:
        print(f"measuring {topic}", file=sys.stderr)
        began_s = time.monotonic()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                sections[topic] = process.submit(rows_of, topic, quick).result()
            except Exception as error:  # the others' figures are still worth having
                traceback.print_exc()
                sections[topic], failed = [(f"failed: {error!r}", "", "", "")], True
        print(f"{topic} took {time.monotonic() - began_s:.0f} s", file=sys.stderr)
    show(sections.items())
    sys.exit(failed)


if __name__ == "__main__":
    typer.run(main)
