"""Which subject each track belongs to, from the scores of the tracks that are in view."""

from collections.abc import Callable, Iterator

import numpy as np

from models.subjects.evidence import SURE, UNIT
from models.subjects.track import SeenTrack

_APART = -4 * UNIT  # a track that scores less with its own subject is somebody else
# Windows for which it must; meanwhile its view is not used. In a group, evidence is poorer and a mix-up is likelier.
_DOUBTS, _DOUBTS_IN_GROUP = 6, 28
_AMBIGUOUS = 3 * UNIT // 2  # where it could be either of two people, its view needs this lead to be fused


class Matching:
    """One window's. It changes the tracks' subjects in place."""

    def __init__(self, tracks: list[SeenTrack], scores: np.ndarray, now_us: int) -> None:
        self._tracks, self._scores, self._now_us = tracks, scores, now_us
        self._cameras = [track.camera for track in tracks]
        self._in_group = len(set(self._cameras)) < len(tracks)  # in any camera: another may see only the nearest
        names = np.array([self._cameras.index(camera) for camera in self._cameras])
        self._across = (names[:, None] != names).astype(np.int64)
        self._count()

    def _count(self) -> None:
        """Each track's mean score with each subject's tracks in the other cameras."""
        subjects = [track.subject for track in self._tracks]
        self._subjects = sorted(set(subjects) - {0})
        members = (np.array(subjects)[:, None] == np.array(self._subjects, int)).astype(np.int64)
        means = (self._scores @ members // np.maximum(self._across @ members, 1)).tolist()
        self._means = [dict(zip(self._subjects, row, strict=True)) for row in means]
        self._holders = {(track.camera, track.subject): at for at, track in enumerate(self._tracks)}

    def _give(self, at: int, subject: int) -> None:
        track = self._tracks[at]
        track.subject, track.joined_us, track.doubted = subject, self._now_us, 0

    def place(self, bonuses: Callable[[SeenTrack], dict[int, int]], new_subject: Callable[[SeenTrack], int]) -> None:
        """Gives every track without a subject the best one that its camera does not see already, or a new one."""
        waiting = {at: bonuses(track) for at, track in enumerate(self._tracks) if not track.subject}
        while waiting:
            choices = [
                (self._means[at].get(subject, 0) + bonus.get(subject, 0), -subject, -at)
                for at, bonus in waiting.items()
                for subject in {*self._subjects, *bonus}
                if (self._cameras[at], subject) not in self._holders
            ]
            score, subject, at = max(choices, default=(_APART, 0, 0))
            at, subject = (-at, -subject) if score > _APART else (min(waiting), new_subject(self._tracks[min(waiting)]))
            del waiting[at]
            if score <= _APART:  # a full zone may have given up a hidden subject for it
                waiting = {at: bonuses(self._tracks[at]) for at in waiting}
            if subject:
                self._give(at, subject)
                self._count()

    def revise(self) -> bool:
        """Mends the worst mistake, if there is one. A track that fits nobody is left without a subject."""
        for track, means in zip(self._tracks, self._means, strict=True):
            track.doubted = track.doubted + 1 if means.get(track.subject, 0) < _APART else 0
        moves = [
            move for at, track in enumerate(self._tracks) if track.id and track.subject for move in self._moves(at)
        ]
        if not moves:
            return False
        *_, at, subject = max(moves)
        if (holder := self._holders.get((self._cameras[at], subject))) is not None and subject:
            self._give(holder, self._tracks[at].subject)
        self._give(at, subject)
        self._count()
        return True

    def _moves(self, at: int) -> Iterator[tuple[bool, int, int, int, int]]:
        """They rank by having a better home, then by gain, then by newness: a subject stays with its older tracks."""
        track, means = self._tracks[at], self._means[at]
        own = means[track.subject]
        if track.doubted >= (_DOUBTS_IN_GROUP if self._in_group else _DOUBTS):
            yield False, -own, track.joined_us, at, 0
        for subject, score in means.items():
            if score <= max(own, 0):
                continue
            holder = self._holders.get((track.camera, subject))
            if holder is None:
                gain = score - own if own else 0  # if it is alone, `same_person` decides which subject remains
            else:
                other = self._means[holder]
                gain = score - own + other[track.subject] - other[subject] if self._tracks[holder].id else 0
            if gain >= SURE:
                yield True, gain, track.joined_us, at, subject

    def same_person(self) -> int | None:
        """If two subjects agree and no camera sees both, the older takes the tracks. Gives the newer."""
        for newer in self._subjects[1:]:
            own = [at for at, track in enumerate(self._tracks) if track.subject == newer]
            for older in self._subjects[: self._subjects.index(newer)]:
                free = not any((self._cameras[at], older) in self._holders for at in own)
                if free and sum(self._means[at][older] for at in own) >= _AMBIGUOUS * len(own):
                    for at in own:
                        self._give(at, older)
                    self._count()
                    return newer
        return None

    def is_clear(self) -> bool:
        """Whether every track is sure of its subject, or sure that it is nobody whom another camera sees."""
        for track, means in zip(self._tracks, self._means, strict=True):
            own = means.get(track.subject, 0)
            best = max((score for subject, score in means.items() if subject != track.subject), default=-SURE)
            if own - best < SURE or 0 != own < SURE:
                return False
        return True

    def is_certain(self, at: int) -> bool:
        """Whether this track's view may be fused with its subject's oldest. A wrong match is worse than none."""
        track, means = self._tracks[at], self._means[at]
        own = means[track.subject]
        rivals = [score for subject, score in means.items() if subject != track.subject]
        return own >= SURE or (own - max(rivals) >= _AMBIGUOUS and own > 0 if rivals else own > -UNIT)
