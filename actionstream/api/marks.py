"""`read_marks` and `unmark`."""

from pathlib import Path

from actionstream.api.arguments import PathLike, path_of, user_errors
from actionstream.marking.listing import list_marks, remove_mark
from schemas.marks import Mark

__all__ = ["Mark", "read_marks", "unmark"]


@user_errors()
def read_marks(marks: PathLike = "marks") -> list[Mark]:
    return list_marks(marks_folder(marks))


@user_errors()
def unmark(mark: Mark | str, *, marks: PathLike = "marks") -> None:
    """Deletes a mark, which may be given by its id, and its recording."""
    remove_mark(marks_folder(marks), mark.id if isinstance(mark, Mark) else mark)


def marks_folder(marks: PathLike) -> Path:
    return path_of(marks, "the folder of marks")
