"""Adds a mark, with its recording, to the folder of marks."""

import hashlib
import logging
from functools import partial
from pathlib import Path

from actionstream.marking.history import LONGEST_US, History
from actionstream.marking.person import tracks_of_marked_person
from models.takes import make_take
from schemas.errors import UserError
from schemas.labels import OTHER
from schemas.marks import Mark, mark_path, read_mark, shown_span, write_mark
from schemas.recording import SUFFIX, RecordingWriter
from schemas.records import SECOND_US, Event, Features

BEFORE_US, AFTER_US = 6 * SECOND_US, 3 * SECOND_US  # recorded with a mark, so that a method sees it as it did live
ID_LENGTH = 12

log = logging.getLogger(__name__)


def event_at(history: History, from_us: int, to_us: int, zone: str | None, subject: int | None) -> Event:
    """The one event that overlaps that time."""

    def distance_us(event: Event) -> int:
        return max(0, event.start_us - to_us, from_us - (event.end_us or from_us))

    def shown(event: Event) -> str:
        when = shown_span(event.start_us, event.end_us or max(to_us, event.start_us), history.origin_us)
        name = f"--subject {event.subject}" if history.input else f"id {event.id}"
        return f"{event.action} in {event.zone}, {when} ({name})"

    near = history.events(from_us, to_us)
    events = sorted((e for e in near if zone in (None, e.zone) and subject in (None, e.subject)), key=distance_us)
    found = [event for event in events if not distance_us(event)]
    if not found:
        nearest = f"; the nearest is {shown(events[0])}" if events else ""
        raise UserError(f"there is no event at that time{f' in zone {zone}' if zone else ''}{nearest}")
    if found[1:]:
        raise UserError(f"there are several events at that time: {'; '.join(map(shown, found))}")
    return found[0]


def add_mark(
    folder: Path, history: History, zone: str, start_us: int, end_us: int | None, action: str, event: Event | None
) -> Mark:
    """It replaces an earlier mark of the same event, and then needs the records no more."""
    reported, subject = (event.action, event.subject) if event else (None, None)
    if end_us is None:
        raise UserError(f"that {reported} has not ended yet: mark it when it has")
    if not 0 < end_us - start_us <= LONGEST_US:
        raise UserError(f"a mark must end after it starts, and within {LONGEST_US // SECOND_US // 60} minutes")
    origin_us = history.origin_us
    labels = [
        (origin_us + round(each.start_s * SECOND_US), origin_us + round(each.end_s * SECOND_US), each.action)
        for each in history.labels or []
        if each.action != OTHER and (subject is None or each.subject in (None, subject))
    ]
    labelled = {name for first, last, name in labels if first < end_us and start_us < last}
    if history.labels is not None and (labelled if action == OTHER else action not in labelled):
        log.warning("warning: the labels of %s say otherwise; correct them too if you train on it", history.input)

    id = hashlib.sha256(repr((history.input, zone, start_us, end_us, reported, subject)).encode()).hexdigest()[
        :ID_LENGTH
    ]
    recording, from_us, to_us = folder / (id + SUFFIX), start_us - BEFORE_US, end_us + AFTER_US
    if recording.exists() and mark_path(recording).exists():
        write_mark(mark_path(recording), mark := read_mark(mark_path(recording)).model_copy(update={"action": action}))
        return mark

    others = [(each.start_us, each.end_us or to_us) for each in history.events(from_us, to_us) if each.zone == zone]
    spans = {*others, *(label[:2] for label in labels)} - {(start_us, end_us)}
    mark = Mark(
        id=id,
        zone=zone,
        input=history.input,
        origin_us=origin_us,
        start_us=start_us,
        end_us=end_us,
        action=action,
        reported=reported,
        unreviewed=sorted((first, last) for first, last in spans if first < to_us and from_us < last),
    )
    records = history.records(zone, from_us, to_us)
    _check_seen(mark, records)
    take = make_take(id, records, [], min(record.start_us for record in records))
    tracks = tracks_of_marked_person(mark, take, partial(history.model, event.model if event else ""))
    mark = mark.model_copy(update={"tracks": tracks})
    draft = recording.with_name(f".{recording.name}.part")
    with RecordingWriter(draft, take.origin_us, overwrite=True) as writer:
        for record in records:
            writer.write(record)
    write_mark(mark_path(recording), mark)
    draft.replace(recording)
    return mark


def _check_seen(mark: Mark, records: list[Features]) -> None:
    during = [record for record in records if mark.start_us < record.end_us and record.start_us < mark.end_us]
    when = shown_span(mark.start_us, mark.end_us, mark.origin_us)
    if not during and mark.input:
        raise UserError(f"{mark.input} has no records of zone {mark.zone} from {when}")
    if not during:
        raise UserError(
            f"the broker has no records of zone {mark.zone} from {when}; "
            "Apache Kafka keeps them for 24 hours by default, and the in-memory broker for minutes"
        )
    if not any(record.frame_count for record in during):
        raise UserError(f"no camera of {mark.zone} saw anybody from {when}, so a model cannot learn from it")
