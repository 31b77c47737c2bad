"""`web`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command(epilog="Example: actionstream web --open")
def web(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines reach it.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8470,
    data: Annotated[Path, typer.Option(metavar="FOLDER", help="Holds events, recordings and models.")] = Path(
        "actionstream-web"
    ),
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="A site file for Set-up to edit.")] = None,
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="A rules file for Set-up to edit.")] = None,
    marks: Annotated[Path | None, typer.Option(metavar="FOLDER", help="By default `marks` in the data folder.")] = None,
    keep_events: Annotated[int, typer.Option(min=1, max=10**12, help="The most events to store.")] = 1_000_000,
    keep_days: Annotated[int, typer.Option(min=1, max=36_500, help="How long to store an event.")] = 90,
    keep_mb: Annotated[int, typer.Option(min=1, help="The store's size. Silhouettes go first.")] = 1000,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve the page to watch zones, answer alerts, review events and teach. Prints its address, with the token."""
    import threading
    import webbrowser

    from actionstream.web.listening import listen
    from actionstream.web.server import ACCESS, make_app, serve
    from actionstream.web.store import Bounds
    from actionstream.web.token import page_address, plain_address
    from schemas.settings import load_settings

    settings = load_settings()
    page = make_app(settings, data, Bounds(keep_events, keep_days, keep_mb), site, rules, marks)
    listener = listen(host, port)
    port = listener.getsockname()[1]

    def announce() -> None:
        typer.echo(page_address(settings, data, host, port))
        if open_browser:  # some browsers do not return until they are closed
            address = f"{plain_address(host, port)}?token={page[ACCESS].ticket()}"
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(page, listener, announce)
