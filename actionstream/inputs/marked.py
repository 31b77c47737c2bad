"""A mark's recording as labelled data.

Unlabelled time counts as no action, which is wrong for the other events near a mark: nobody has judged those. So their
time is neither learnt from nor scored. Nor are other people.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from actionstream.inputs.opening import Input, RecordingInput
from models.method import Take, Window
from models.metrics import Detection
from models.subjects.labelled import Subjects, without_others
from models.takes import JoinedWindows
from schemas.labels import OTHER, Label
from schemas.marks import MARKS_PERSON, Mark, mark_path, read_mark, track_key
from schemas.records import SECOND_US


def is_marked(path: Path) -> bool:
    return path.is_file() and mark_path(path).is_file()


class MarkedInput(RecordingInput):
    def __init__(self, path: Path, cameras: Sequence[str] | None = None) -> None:
        super().__init__(path, cameras)
        self.mark, self.person = read_mark(mark_path(path)), MARKS_PERSON
        start_s, end_s = (max(0, at - self.origin_us) / SECOND_US for at in (self.mark.start_us, self.mark.end_us))
        self.labels = [Label(start_s, end_s, self.mark.action)]
        self.other_marks: list[Mark] = []  # of the same person, zone and file
        self._subject: int | None = None
        if self.mark.tracks:
            windows = self._own_windows(JoinedWindows(self.name, self.entries(), self.origin_us))
            during = Counter(
                n for n, each in windows if self.mark.start_us < each.end_us and each.start_us < self.mark.end_us
            )
            self._subject = max(during, key=during.__getitem__, default=None)
            self.labels = [replace(self.labels[0], subject=self._subject)]

    def for_training(self, take: Take) -> Take:
        if self.mark.tracks:
            own = [window for number, window in self._own_windows(take.windows) if number == self._subject]
            take = without_others(replace(take, windows=own, labels=[replace(e, subject=None) for e in take.labels]))
        return replace(
            take, windows=[each for each in take.windows if self._is_judged((each.start_us + each.end_us) // 2)]
        )

    def _own_windows(self, windows: Iterable[Window]) -> Iterator[tuple[int, Window]]:
        """Those of the marked person, with the number that they have in this recording."""
        subjects, tracks = Subjects(), set(self.mark.tracks)
        for step in map(subjects.of, windows):
            yield from (
                (n, window) for n, window in step.items() if not tracks.isdisjoint(map(track_key, window.views))
            )

    def judged(self, detections: Iterable[Detection]) -> list[Detection]:
        """One that another mark is about is left to that mark, so that it counts once."""
        kept = []
        for each in (each for each in detections if self._subject in (None, each.subject)):
            middle_us = self.origin_us + round((each.start_s + each.end_s) / 2 * SECOND_US)
            elsewhere = any(self._is_about(other, each) for other in self.other_marks)
            if self._is_about(self.mark, each) or (self._is_judged(middle_us) and not elsewhere):
                kept.append(each)
        return kept

    def is_met(self, detections: Iterable[Detection]) -> bool:
        """Whether they have the marked action, and not the wrong event."""
        found = {each.action for each in detections if self._is_about(self.mark, each)}
        return found == {self.mark.action} - {OTHER}

    def _is_about(self, mark: Mark, detection: Detection) -> bool:
        start_us, end_us = (self.origin_us + round(at_s * SECOND_US) for at_s in (detection.start_s, detection.end_s))
        return detection.action in (mark.action, mark.reported) and mark.start_us < end_us and start_us < mark.end_us

    def _is_judged(self, at_us: int) -> bool:
        """Another mark's time is left to that mark. Where two overlap, an action comes before no action."""
        marks = [each for each in self.other_marks if each.start_us <= at_us < each.end_us]
        if self.mark.start_us <= at_us < self.mark.end_us:
            return self.mark.action != OTHER or all(each.action == OTHER for each in marks)
        return not marks and not any(start_us <= at_us < end_us for start_us, end_us in self.mark.unreviewed)


def relate_marks(inputs: Iterable[Input]) -> None:
    """Tells each mark of the others, since one may lie in another's recording."""
    by_place: dict[tuple[str | None, str], list[MarkedInput]] = {}
    for each in inputs:
        if isinstance(each, MarkedInput):
            by_place.setdefault((each.mark.input, each.mark.zone), []).append(each)
    for related in by_place.values():
        for each in related:
            each.other_marks = [
                other.mark for other in related if other is not each and _may_be_one_person(each.mark, other.mark)
            ]


def _may_be_one_person(mark: Mark, other: Mark) -> bool:
    return not (mark.tracks and other.tracks and set(mark.tracks).isdisjoint(other.tracks))
