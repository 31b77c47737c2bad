"""Apache Kafka, with its data in the data folder."""

from contextlib import suppress

import psutil

from actionstream.service.jobs import KafkaJob
from actionstream.service.link import Link
from streams.broker import CONFIG_FILE, STOP_TIMEOUT_S, ApacheBroker

FLUSH_MS = 1000  # by default Kafka leaves that to the system, and a power cut loses half a minute
PROPERTIES = {"log.flush.interval.ms": FLUSH_MS, "log.flush.scheduler.interval.ms": FLUSH_MS}


def main(link: Link, job: KafkaJob) -> None:
    broker = ApacheBroker(job.folder, job.port, properties=PROPERTIES)
    _end_leftover(str(broker.folder / CONFIG_FILE))
    link.on_orphaned = lambda: broker.stop(kill=True)
    with broker:
        link.state = lambda: {"problem": None}
        link.report()
        broker.wait()


def _end_leftover(config: str) -> None:
    """If this process's predecessor was killed, its Java still holds the folder and the port."""
    for process in psutil.process_iter(["cmdline"]):
        if (process.info["cmdline"] or [])[-2:] == ["kafka.Kafka", config]:
            with suppress(psutil.Error):
                process.kill()
                process.wait(STOP_TIMEOUT_S)
