"""Finds a zone's records in recordings and marks, and takes them out."""

from collections import Counter
from collections.abc import Iterator
from glob import escape
from pathlib import Path
from typing import NamedTuple

from actionstream.service.erasure import Erasure, Scope
from schemas.errors import UserError
from schemas.marks import mark_path
from schemas.recording import SUFFIX, Recording, RecordingWriter, labels_path
from schemas.records import Entry, Features


class Holder(NamedTuple):
    """A recording that holds some of what is erased."""

    path: Path
    erased: int  # records
    kept: int  # a mark is of no use in part, so none of its records is kept


def find_holders(place: Path, erasure: Erasure, unreadable: list[str]) -> Iterator[Holder]:
    """In a folder and all below it, or in one file. It adds to `unreadable` why a recording could not be searched."""
    for path in sorted(place.rglob(f"*{SUFFIX}", case_sensitive=False)) if place.is_dir() else [place]:
        try:
            counts = Counter(_is_erased(entry, erasure) for entry in Recording(path) if isinstance(entry, Features))
        except UserError as error:
            unreadable.append(str(error))
            continue
        if counts[True]:
            yield Holder(path, counts[True], 0 if mark_path(path).exists() else counts[False])


def erase_from(holder: Holder, erasure: Erasure, folder: Path) -> None:
    """A recording with nothing else in it goes whole, with its labels or its mark. `folder` is the data folder."""
    if holder.kept:
        _rewrite(holder.path, erasure)
        return
    labels = labels_path(holder.path)
    for path in (*labels.parent.glob(f"{escape(labels.name)}*"), mark_path(holder.path), holder.path):
        path.unlink(missing_ok=True)
    if len(labels.parent.relative_to(folder).parts) > 1 and not any(labels.parent.iterdir()):
        labels.parent.rmdir()  # the page names a folder after each deleted recording


def _rewrite(path: Path, erasure: Erasure) -> None:
    recording, draft = Recording(path), path.with_name(f".{path.name}.part")
    try:
        with RecordingWriter(draft, recording.origin_us, overwrite=True) as writer:
            for entry in recording:
                if not _is_erased(entry, erasure):
                    if not isinstance(entry, Features) and entry.model in recording.models:
                        writer.write(recording.models[entry.model])
                    writer.write(entry)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_erased(entry: Entry, erasure: Erasure) -> bool:
    if erasure.whole or not isinstance(entry, Features):
        return erasure.whole and erasure.is_of(entry.zone.encode())
    return erasure.covers(Scope(entry.zone.encode(), entry.start_us, entry.end_us - 1))
