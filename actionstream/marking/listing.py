"""Lists and removes the marks in a folder. It imports no model, so that this is quick."""

from pathlib import Path

from schemas.errors import UserError
from schemas.marks import MARK_SUFFIX, Mark, mark_path, read_mark
from schemas.recording import SUFFIX


def list_marks(folder: Path) -> list[Mark]:
    marks = map(read_mark, folder.glob(f"[!.]*{MARK_SUFFIX}"))
    return sorted(marks, key=lambda mark: (mark.input or "", mark.zone, mark.start_us))


def remove_mark(folder: Path, id: str) -> None:
    """With its recording."""
    recording = folder / (id + SUFFIX)
    if not id.isalnum() or not mark_path(recording).is_file():
        raise UserError(f"there is no mark {id} in {folder}; see `actionstream mark list`")
    recording.unlink(missing_ok=True)
    mark_path(recording).unlink()
