"""The switches topic: which model each zone should run, and which it does. docs/formats.md lists its keys.

One record here publishes a model, so publishing is atomic. A zone then changes model at a switch in its partition of
the features topic. The publisher writes those switches and notes their places here; if it does not, a worker does.
"""

import json
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from confluent_kafka import Message

from models.assignments import Assignments
from models.registry import starter_model
from producers.kafka import deliver, make_producer
from producers.kafka.cluster import TopicInfo, partition_of
from schemas.codec import CONTROL
from schemas.records import ALL_ZONES, OTHER_ZONES, Control
from schemas.settings import Settings
from schemas.topics import FIRST_MODEL_KEY, PUBLISH_KEY, RESTORE_KEY
from streams.topics.decoding import decoded
from streams.topics.model_store import store_model
from streams.topics.reader import Reader, place, time_ms


@dataclass
class Publication:
    control: Control
    places: dict[int, int] = field(default_factory=dict)  # the offsets of its switches, by partition
    inherited: bool = False  # it is older than the present features topic


class Report(NamedTuple):
    """What the worker of a partition runs."""

    models: Assignments
    refused: dict[str, str]  # why it cannot run a model, by the model's id

    def message(self, settings: Settings, partition: int) -> dict[str, Any]:
        return switches_message(settings, f"running:{partition}", json.dumps(self._asdict()).encode())


def switches_message(settings: Settings, key: str, value: bytes) -> dict[str, Any]:
    return {"topic": settings.topics.switches, "key": key, "value": value, "partition": 0}


class Switches:
    """Everything that the topic holds now."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.first_model = ""
        """What zones run before any switch."""
        self.publications: list[Publication] = []
        self.reports: dict[int, Report] = {}
        self.features_id = ""
        self.counts: dict[int, int] = {}
        """Each number of partitions that this features topic has had, from the first, and when it was noted in ms."""
        self._restored: list[Control] = []
        self._by_offset: dict[int, Publication] = {}
        with Reader(settings, settings.topics.switches, from_start=True, partitions=[0]) as reader:
            for message in reader.backlog():
                self._add(message)
            self.end = reader.positions[0]

    @classmethod
    def begun(cls, settings: Settings) -> Self:
        """The first caller publishes its starter model, so that other releases of this package agree on it."""
        if (switches := cls(settings)).first_model:
            return switches
        store_model(settings, make_producer(settings), starter := starter_model())
        return switches._after(FIRST_MODEL_KEY, CONTROL.encode(Control(ALL_ZONES, "model", starter.id)))

    def noting(self, features: TopicInfo) -> Self:
        """The first to see a new features topic, or more partitions, notes that for all."""
        if features.id == self.features_id and features.partitions <= max(self.counts):
            return self
        return self._after(f"features:{features.partitions}", json.dumps({"id": features.id}).encode())

    def _after(self, key: str, value: bytes) -> Self:
        deliver(make_producer(self._settings), [switches_message(self._settings, key, value)])
        return type(self)(self._settings)

    def partitions_of(self, zone: str, count: int) -> list[int]:
        """Those that a zone's records have gone to while the topic grew to `count` partitions, the earliest first."""
        counts = [*(each for each in self.counts if each < count), count]
        return list(dict.fromkeys(partition_of(zone.encode(), each) for each in counts))

    def between(self, partition: int, first: int, end: float) -> list[Control]:
        """The switches at these offsets of the features topic."""
        placed = [each for each in self.publications if first <= each.places.get(partition, -1) < end]
        return [each.control for each in sorted(placed, key=lambda each: each.places[partition])]

    def wanted(self, without: Container[str] = ()) -> Assignments:
        """What has been published, leaving out some models."""
        return self._applied([each for each in self.publications if each.control.model not in without])

    def inherited(self) -> Assignments:
        """What was in force when the present features topic was created."""
        return self._applied([each for each in self.publications if each.inherited])

    def in_force(self, partition: int, offset: float = float("inf")) -> Assignments:
        """Just before an offset of the features topic, without what the partition's worker has refused."""
        refused = self.reports[partition].refused if partition in self.reports else {}
        earlier = [each for each in self.publications if self._comes_before(each, partition, offset)]
        return self._applied([each for each in earlier if each.control.model not in refused])

    def _comes_before(self, publication: Publication, partition: int, offset: float) -> bool:
        zone, places = publication.control.zone, publication.places
        if partition in places or not places or zone in (ALL_ZONES, OTHER_ZONES):
            return places.get(partition, -1) < offset
        # It was switched in another partition: before the zone came here, or after it had left.
        homes = self.partitions_of(zone, max(self.counts, default=1))
        has_left = partition in homes and places.keys() <= set(homes[homes.index(partition) + 1 :])
        return not has_left or offset == float("inf")

    def _applied(self, publications: list[Publication]) -> Assignments:
        assigned = Assignments({ALL_ZONES: self.first_model})
        for control in (*self._restored, *(each.control for each in publications)):
            assigned.apply(control)
        return assigned

    def _add(self, message: Message) -> None:
        key = (message.key() or b"").decode(errors="replace")
        if found := re.fullmatch(r"(running|features):(\d+)", key):
            with suppress(ValueError, LookupError, TypeError):  # another program's
                fields = json.loads(message.value() or b"")
                if found[1] == "features":
                    self._add_count(str(fields["id"]), int(found[2]), time_ms(message))
                elif ALL_ZONES in fields["models"]:
                    self.reports[int(found[2])] = Report(Assignments(fields["models"]), dict(fields["refused"]))
        elif found := re.fullmatch(r"(\d+):(\d+):(\d+)", key):
            if publication := self._by_offset.get(int(found[3])):
                publication.places[int(found[1])] = int(found[2])
        elif key in (FIRST_MODEL_KEY, PUBLISH_KEY, RESTORE_KEY) or re.fullmatch(r"\d+:\d+", key):
            for control in decoded(CONTROL, [message]):
                self._add_control(key, control, place(message)[1])

    def _add_control(self, key: str, control: Control, offset: int) -> None:
        if key == FIRST_MODEL_KEY:
            self.first_model = self.first_model or control.model
        elif key == RESTORE_KEY:
            self._restored.append(replace(control, zone=control.zone or OTHER_ZONES))
        elif key == PUBLISH_KEY:
            self.publications.append(self._by_offset.setdefault(offset, Publication(control)))
        else:  # 0.1 wrote only a copy of each switch, with its place
            partition, at = map(int, key.split(":"))
            last = self.publications[-1] if self.publications else None
            if not last or last.control != control or last.inherited or partition in last.places:
                self.publications.append(Publication(control))
            self.publications[-1].places[partition] = at

    def _add_count(self, features_id: str, partitions: int, at_ms: int) -> None:
        if self.features_id not in ("", features_id):
            self.publications = [Publication(each.control, inherited=True) for each in self.publications]
            self.counts, self._by_offset = {}, {}
        self.features_id = features_id
        if partitions > max(self.counts, default=0):
            self.counts[partitions] = at_ms
