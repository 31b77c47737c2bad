"""The web page. Its job is the options of `actionstream web`."""

import io
from contextlib import redirect_stdout

import actionstream.web.server  # noqa: F401 (while the supervisor prepares the broker)
from actionstream.cli.web import app
from actionstream.service.link import Link


def main(link: Link, job: list[str]) -> None:
    class Address(io.StringIO):
        """The command prints one line, once it serves the page."""

        def flush(self) -> None:
            if address := self.getvalue().strip():
                link.state = lambda: {"problem": None, "address": address}
                link.report()

    with redirect_stdout(Address()):
        app(job, standalone_mode=False)
