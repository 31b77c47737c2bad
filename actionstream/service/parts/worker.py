"""The Faust worker."""

import logging
import sys

from actionstream.service.link import Link
from streams import app as worker


def main(link: Link, job: object) -> None:
    link.state = lambda: {"problem": worker.health.problem(), "stuck": worker.health.reason_to_restart()}
    logging.getLogger("streams.worker.service").setLevel(logging.WARNING)  # it has every partition, always
    sys.argv[1:] = ["--quiet", "worker"]
    worker.app.main()
