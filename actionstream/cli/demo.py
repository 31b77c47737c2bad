"""The `demo` command."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command(epilog="Example: actionstream demo --headless")
def demo(
    headless: Annotated[
        bool, typer.Option("--headless", help="Serve no page, and stop within a minute. Implied without a terminal.")
    ] = False,
    people: Annotated[
        int | None, typer.Option(min=1, max=8, help="How many come at once. Without it: one, three and two in turn.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keeps what you teach. Without it: ~/.local/share/actionstream/demo."),
    ] = None,
) -> None:
    """`run` with eight simulated cameras. It prints events beside what the figure really did."""
    from tempfile import TemporaryDirectory

    from actionstream.service import planning
    from actionstream.service.folder import DataFolder
    from actionstream.service.jobs import DemoJob
    from actionstream.service.supervisor import Page, Plan, run_site
    from schemas.settings import PREFIX, Settings, user_folder
    from streams.broker import HOST, free_port

    for name in [name for name in os.environ if name.upper().startswith(PREFIX)]:
        del os.environ[name]  # they describe the user's own site, which the demo must not touch
    headless = headless or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
    with ExitStack() as stack:
        if headless and not data:  # nothing can be taught without the page
            data = Path(stack.enter_context(TemporaryDirectory(prefix="actionstream-demo-")))
        folder = DataFolder(data or user_folder("XDG_DATA_HOME", ".local/share") / "demo")
        stack.enter_context(folder.running())
        job = DemoJob(visits=1 if headless else None, people=people)
        page = None if headless else Page(HOST, free_port(), True)
        run_site(Plan(folder, Settings(), job, planning.rules_file(None, folder), page))
    if not headless:
        typer.echo(f"Its recordings, marks and models stay in {folder.path}, for the next demo.", err=True)
