"""Where the page stopped reading a topic."""

import zlib

from confluent_kafka import Message

from actionstream.web.store import EventStore
from streams.topics.newer import NewerRecords
from streams.topics.reader import Reader, place, report_expired, report_reset


class Bookmarks:
    """An offset means nothing on another broker or in a topic made anew, so each comes with its message's checksum."""

    def __init__(self, reader: Reader, store: EventStore, newer: NewerRecords, note: str = "bookmarks") -> None:
        """Moves `reader`, which is at its topic's start, to the last message that was stored.

        After an upgrade it goes back to the first record that the earlier release had to leave out.
        """
        self._reader, self._store, self._note = reader, store, note
        saved = {partition: (offset, checksum) for partition, offset, checksum in store.note(note) or ()}
        left_out = {partition: first.offset for partition, first in newer.take_readable(reader.topic).items()}
        wanted = {partition: offset for partition, (offset, _) in saved.items()} | left_out
        held = {partition: at for partition, at in wanted.items() if at in range(*reader.spans.get(partition, (0, 0)))}
        reader.seek(held)
        self._marks = {partition: saved[partition] for partition in held.keys() - left_out.keys()}
        self._unchecked = dict(self._marks)
        self._report_losses({partition: offset for partition, (offset, _) in saved.items()})
        if self._marks != saved:
            self.save([])  # so that a restart does not begin at the old bookmarks, or report them again

    def unread(self, messages: list[Message]) -> list[Message]:
        """Without the bookmarked ones. A partition whose bookmark does not fit is read again from its start."""
        rewound, fresh = {}, []
        for message in messages:
            partition, _ = place(message)
            if mark := self._unchecked.pop(partition, None):
                if mark != _mark(message):
                    rewound[partition] = self._reader.spans[partition][0]
            elif partition not in rewound:
                fresh.append(message)
        if rewound:
            report_reset(self._reader.topic)
            self._reader.seek(rewound)
        return fresh

    def save(self, stored: list[Message]) -> None:
        self._marks |= {place(message)[0]: _mark(message) for message in stored}
        self._store.set_note(self._note, [(partition, *mark) for partition, mark in self._marks.items()])

    def _report_losses(self, last_read: dict[int, int]) -> None:
        places = [(offset, *self._reader.spans.get(partition, (0, 0))) for partition, offset in last_read.items()]
        if expired := sum(max(first - offset - 1, 0) for offset, first, _ in places):
            report_expired(self._reader.topic, expired)
        if any(offset >= end for offset, _, end in places):
            report_reset(self._reader.topic)


def _mark(message: Message) -> tuple[int, int]:
    return place(message)[1], zlib.crc32(message.value() or b"")
