"""The work of `erase`: takes a zone's data out of every store, and says what is left where."""

import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from actionstream.service import broker_copy
from actionstream.service.erased_files import Holder, erase_from, find_holders
from actionstream.service.erasure import Erasure
from actionstream.service.folder import DataFolder
from actionstream.service.topic_store import TopicStore
from actionstream.service.wording import counted
from actionstream.web.folder import erase_zone as erase_from_page
from producers.kafka import connect
from schemas.codec import check_zone_name
from schemas.errors import UserError
from schemas.model_file import read_model
from schemas.settings import Settings
from schemas.site import read_site
from schemas.times import local_time
from streams.alerts.state_file import erase_zone as erase_from_alerts

Ask = Callable[[str], bool]

_KAFKA_LOSS = (
    "This also empties Apache Kafka's folder, so other zones lose their last day of silhouettes and joints. "
    "The page's history, recordings and marks keep theirs."
)
_OF_THE_PAGE = {"events": "event", "silhouettes": "silhouette record", "presence": "presence record", "alerts": "alert"}


@dataclass(frozen=True)
class Request:
    zone: str
    since_us: int | None = None
    until_us: int | None = None
    keep_recordings: bool = False
    search: Sequence[Path] = ()  # further places with recordings, which are only listed
    alert_states: Sequence[Path] = ()  # of separate `alerts` processes
    purge_broker: bool | None = None  # None purges the site's own Apache Kafka, but not the user's


class Eraser:
    def __init__(self, folder: DataFolder, settings: Settings, request: Request) -> None:
        check_zone_name(request.zone)
        self._folder, self._settings, self._request, self._zone = folder, settings, request, request.zone
        self._erasure = Erasure.of(request.zone, request.since_us, request.until_us, time.time_ns() // 1000)
        if self._erasure.since_us >= self._erasure.until_us:
            raise UserError("--since must be in the past, and before --until")
        folder.require_site()
        if missing := [path for path in (*request.search, *request.alert_states) if not path.exists()]:
            raise UserError(f"{missing[0]} does not exist")
        report = folder.report()
        named = "broker" in settings.model_fields_set or not folder.topics.exists()
        self._broker_is_sites = report["broker"]["kind"] != "yours" if report else not named
        self._unreadable: list[str] = []
        self._found = 0

    def run(self, confirm: Ask, confirm_loss: Ask) -> None:
        """`confirm` is asked about the zone's own data, and `confirm_loss` about that of other zones."""
        holders = list(find_holders(self._folder.path, self._erasure, self._unreadable))
        erased = [] if self._request.keep_recordings else holders
        recordings = f", and from {len(erased)} of the recordings and marks there" * bool(erased)
        empties_kafka = self._folder.kafka.is_dir() and self._request.purge_broker is not False
        question = f"Erase {self._described()} from {self._folder.path}{recordings}? It cannot be undone."
        if not confirm(f"{_KAFKA_LOSS}\n" * empties_kafka + question):
            raise UserError("nothing was erased")
        deletion = self._plan_deletion(confirm_loss)
        model = self._erase_stores(empties_kafka)
        for holder in erased:
            erase_from(holder, self._erasure, self._folder.path)
            print(f"  {holder.path}: {counted(holder.erased, 'record') if holder.kept else 'the whole file'}")
        self._list_recordings(holders)
        self._tell_of_broker(deletion, empties_kafka)
        if model and self._erasure.whole and self._broker_is_sites and empties_kafka == self._folder.kafka.is_dir():
            print(f"The zone no longer has a model of its own. It ran {model}, which you can publish to it again.")
        self._tell_what_is_left()

    def _described(self) -> str:
        since_us, until_us = self._request.since_us, self._request.until_us
        times = [f"{word} {local_time(at_us)}" for word, at_us in (("from", since_us), ("until", until_us)) if at_us]
        return " ".join([f"zone {self._zone}", *times]) if times else f"all of zone {self._zone}"

    def _plan_deletion(self, confirm: Ask) -> broker_copy.Deletion | None:
        """From the user's own broker."""
        if not self._request.purge_broker or self._broker_is_sites:
            return None
        if connect(self._settings).in_memory:
            raise UserError("the in-memory broker cannot delete records: leave out --purge-broker, and restart it")
        deletion = broker_copy.plan_deletion(self._settings, self._zone, self._erasure)
        if deletion.others:
            print("The broker would lose these records too. The page's history, recordings and marks would stay.")
            losses = (f"  zone {zone}: {_by_topic(counts)}" for zone, counts in sorted(deletion.others.items()))
            print(*losses, sep="\n", flush=True)
            if not confirm("Delete them?"):
                raise UserError("nothing was erased; --yes skips the question")
        return deletion

    def _erase_stores(self, empties_kafka: bool) -> str | None:
        """Gives the zone's own model, if it had one."""
        folder, request, erasure = self._folder, self._request, self._erasure
        span = self._zone, request.since_us, None if erasure.whole else erasure.until_us
        topics, model = Counter[str](), None
        with folder.paused():  # briefly: the page's store may be large, and needs no pause
            states = filter(Path.exists, (folder.alerts, *request.alert_states))
            alerts = sum(erase_from_alerts(path, *span) for path in states)
            if folder.topics.exists():
                with closing(TopicStore(folder.topics)) as store:
                    self._found += any(each.zone_digest == erasure.zone_digest for each in store.erasures())
                    model = store.assignments().get(self._zone)
                    topics = store.erase(erasure)
            if empties_kafka:
                shutil.rmtree(folder.kafka)
                folder.kafka.mkdir()  # so that the site goes on using Apache Kafka
            if not folder.is_running:
                folder.report_file.unlink(missing_ok=True)  # one that a power cut has left
                if erasure.whole:
                    folder.site_in_force.unlink(missing_ok=True)
        counts = Counter(erase_from_page(folder.path, *span))
        self._found += alerts + topics.total() + counts.total()
        print(f"Erased {self._described()}:")
        print(f"  the page's history: {', '.join(counted(counts[key], name) for key, name in _OF_THE_PAGE.items())}")
        print(f"  the alert rules' memory: {counted(alerts, 'alert')}")
        if folder.topics.exists():
            print(f"  the copy of the topics: {_by_topic(topics)}")
        return model

    def _list_recordings(self, inside: list[Holder]) -> None:
        known, request = {holder.path.resolve() for holder in inside}, self._request
        found = (each for place in request.search for each in find_holders(place, self._erasure, self._unreadable))
        outside = [each for each in found if each.path.resolve() not in known]
        self._found += len(inside) + len(outside)
        if kept := inside * request.keep_recordings + outside:
            print("These recordings still hold it:")
            print(*(f"  {holder.path}: {counted(holder.erased, 'record')}" for holder in kept), sep="\n")
        for problem in self._unreadable:
            print(f"warning: not searched: {problem}", file=sys.stderr)

    def _tell_of_broker(self, deletion: broker_copy.Deletion | None, emptied_kafka: bool) -> None:
        if emptied_kafka:
            print("The broker's copy is gone: Apache Kafka's folder has been emptied, and is filled again without it.")
        elif self._folder.kafka.is_dir():
            self._tell_expiry(f"The broker's copy, in {self._folder.kafka},", ask_broker=False)
        elif self._broker_is_sites:
            print("The broker's copy is gone: it was in memory, and expires whenever the site stops or is erased from.")
        if deletion:
            broker_copy.delete(self._settings, deletion)
            self._found += deletion.erased.total()
            print(f"Deleted from the broker: {_by_topic(deletion.erased)}.")
            print(
                "The workers' checkpoints there hold a zone's last seconds, until a few hours after its cameras stop."
            )
        elif not self._broker_is_sites:
            try:
                if connect(self._settings).in_memory:
                    print(f"The broker at {self._settings.broker} has a copy in memory. It expires when that stops.")
                else:
                    self._tell_expiry(f"The copy on the broker at {self._settings.broker}", ask_broker=True)
            except UserError:
                self._tell_expiry(f"The broker at {self._settings.broker} is away. By the settings, its copy", False)

    def _tell_expiry(self, whose: str, ask_broker: bool) -> None:
        by_time: dict[int | None, list[str]] = {}
        for topic, at_us in broker_copy.expiry_us(self._settings, self._erasure, ask_broker).items():
            by_time.setdefault(at_us, []).append(topic.replace("_", "-"))
        print(f"{whose} expires as follows. --purge-broker deletes it now.")
        for at_us, topics in by_time.items():
            print(f"  {'never' if at_us is None else f'by {local_time(at_us)}'}: {', '.join(topics)}")

    def _tell_what_is_left(self) -> None:
        site, zones = self._folder.files_elsewhere().get(self._folder.site.name, self._folder.site), set()
        with suppress(UserError):
            zones = {camera.zone for camera in read_site(site, may_be_empty=True)}
        if not (self._found or self._zone in zones):
            known = f"; the zones are {', '.join(sorted(zones))}" * bool(zones)
            raise UserError(f"nothing of a zone named {self._zone!r} was found{known}")
        if self._zone in zones and self._erasure.whole:
            print(f"{site} still names the zone. Its cameras add new data until you remove them there.")
        for path in sorted(self._folder.path.glob("models/*.model")):
            with suppress(UserError):
                if self._zone in str(read_model(path).card):
                    print(f"The model {path} names the zone in its card. It holds no silhouettes, and stays.")
        print("Backups, and messages that channels have sent, are not changed.")


def _by_topic(counts: Counter[str]) -> str:
    return ", ".join(f"{count} of {topic.replace('_', '-')}" for topic, count in counts.items()) or "no records"
