"""`run`, and the commands that operate it."""

from pathlib import Path
from typing import Annotated

import typer

from actionstream.cli.shared import FinderOption
from schemas.errors import UserError

app = typer.Typer()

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
        cameras, rules = planning.cameras_job(site, folder), planning.rules_file(rules, folder)
        page = Page(host, planning.usable_port(host, port), open_browser)
        folder.note_files(cameras.site, rules)
        run_site(Plan(folder, settings, cameras, rules, page, apache or folder.kafka.is_dir()))
