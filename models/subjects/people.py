"""A zone's subjects. Each joined window goes in, and comes out as a window for each subject."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from models.method import Window
from models.subjects.continuity import continued
from models.subjects.evidence import SURE, Evidence
from models.subjects.matching import Matching
from models.subjects.room import RoomView
from models.subjects.subject import Subject
from models.subjects.track import SeenTrack
from schemas.codec import MAX_CAMERAS, MAX_TRACKS
from schemas.records import SECOND_US, WINDOW_US, Change, Features, Track

MAX_SUBJECTS = MAX_TRACKS
_MAX_REMEMBERED = 2 * MAX_SUBJECTS  # tracks of a camera
_UNBROKEN_US = SECOND_US  # cameras that do not tell people apart see one subject, until they miss them for so long
_WATCHED_US = 3 * SECOND_US  # somebody whom a camera finds sooner after its start may have been there all along
_CHECK_US, _BEARINGS_US = SECOND_US, 2 * SECOND_US
_CALM_US = 4 * SECOND_US
_ZERO_OF_MANY = 2**63  # for the id 0 beside other tracks, where it is a number like any other. No record can hold this
_MOVING = 0.08  # activity

Report = Callable[[int, Change, Subject | None], None]
"""Is told the time and the kind of each change, once it has been made."""


class Seen(NamedTuple):
    track: SeenTrack
    record: Features
    sent: Track


@dataclass(slots=True)
class People:
    subjects: dict[int, Subject] = field(default_factory=dict)
    last_number: int = 0
    tracks: list[SeenTrack] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    views: dict[str, RoomView] = field(default_factory=dict)
    bearings: dict[str, float] = field(default_factory=dict)  # estimated, for cameras that give none
    crowded: bool = False
    in_view: int = 0  # tracks of the last window
    stirred_us: int = 0  # when somebody last came, went or moved
    settled: bool = False  # who is who is clear, or nobody moves, so it is checked less often

    def add(self, window: Window, report: Report, estimate_bearings: bool = True) -> dict[int, Window]:
        """In each view that comes out, the subject's track is the first."""
        if interrupted := [view.camera for view in window.views if view.interrupted]:
            self.wait_for(interrupted.__contains__, window.start_us)
        self.pass_time(window.start_us, report)
        seen, changed = self._find_tracks(window)
        now_us = window.end_us
        self.stirred_us = now_us if changed else self.stirred_us
        if due := changed or now_us % _CHECK_US == 0 or not self.settled:
            self._match(window, seen, report)
            if estimate_bearings and now_us % _BEARINGS_US == 0 and self.evidence.floor.cameras:
                self.bearings = self.evidence.floor.bearings(
                    {name: each.azimuth_deg for name, each in self.views.items()}
                )
        own: dict[int, list[Seen]] = {}
        for each in seen:
            if each.track.fused:
                own.setdefault(each.track.subject, []).append(each)
        crowded = bool(own.pop(0, None)) or any(view.crowded and _leaves_out(view) for view in window.views)
        windows = {}
        for number in sorted(own):
            self._update(self.subjects[number], own[number], due, now_us, report)
            windows[number] = Window(window.start_us, [self._view_of(each) for each in own[number]])
        self._set_crowded(crowded, now_us, report)
        return windows

    def pass_time(self, now_us: int, report: Report) -> None:
        """No window before this time is still to come."""
        while due := [each for each in self.subjects.values() if each.deadline_us <= now_us]:
            subject = min(due, key=lambda each: each.deadline_us)
            if subject.hidden or subject.has_left(self._was_at_exit(subject)):
                self._remove(subject, subject.deadline_us, "lost" if subject.hidden else "left", report)
            else:
                time_us, subject.hidden = subject.deadline_us, True
                report(time_us, "hidden", subject)

    def _was_at_exit(self, subject: Subject) -> bool:
        last = (each for each in self.tracks if (each.subject, each.measured_us) == (subject.number, subject.until_us))
        return all(each.camera not in self.views or self.views[each.camera].is_exit(each) for each in last)

    def wait_for(self, blind: Callable[[str], bool], now_us: int) -> None:
        """Nobody is missed while every camera that saw them last is blind."""
        for subject in self.subjects.values():
            if subject.missed_since_us < now_us and subject.cameras and all(map(blind, subject.cameras)):
                subject.missed_since_us = now_us

    def end(self, now_us: int, report: Report) -> None:
        for subject in list(self.subjects.values()):
            self._remove(subject, now_us, "lost", report)

    def keep_cameras(self, names: Container[str]) -> None:
        """Forgets the others, which would keep new cameras from having their floors mapped."""
        if all(name in names for name in self.views):
            return
        self.views = {name: view for name, view in self.views.items() if name in names}
        self.bearings = {name: bearing for name, bearing in self.bearings.items() if name in names}
        self._keep_tracks([at for at, track in enumerate(self.tracks) if track.camera in names])
        self.evidence.keep_cameras(set(self.views))

    def _find_tracks(self, window: Window) -> tuple[list[Seen], bool]:
        """The window's tracks, and whether they are others than in the window before."""
        known = {(track.camera, track.run_id, track.id): track for track in self.tracks}
        sent = [(record, track) for record in window.views for track in record.tracks or [record.track()]]
        keys = [(each.camera, each.run_id, track.id or _ZERO_OF_MANY * (len(each.tracks) > 1)) for each, track in sent]
        if not all(map(known.__contains__, keys)):
            self._make_room(set(keys), window)
            for key in keys:
                if key not in known:
                    self.tracks.append(known.setdefault(key, SeenTrack(*key, window.start_us)))
                    self.evidence.add_track()
        seen = [Seen(known[key], *each) for key, each in zip(keys, sent, strict=True)]
        changed, self.in_view, end_us = len(seen) != self.in_view, len(seen), window.end_us
        for track, _, _ in seen:
            if track.until_us != window.start_us or track.subject not in self.subjects:
                changed, track.subject = True, track.subject if track.subject in self.subjects else 0
            track.until_us = end_us
        return seen, changed

    def _make_room(self, keys: set[tuple[str, int, int]], window: Window) -> None:
        """Forgets the tracks that can no longer say where somebody was."""
        counts, kept = dict[str, int](), []
        for at, track in sorted(enumerate(self.tracks), key=lambda each: -each[1].until_us):
            counts[track.camera] = counts.get(track.camera, 0) + 1
            if track.key in keys or (track.subject in self.subjects and counts[track.camera] <= _MAX_REMEMBERED):
                kept.append(at)
        self._keep_tracks(sorted(kept))
        for record in window.views:  # the longest unused is first
            self.views[record.camera] = self.views.pop(record.camera, RoomView())
        if len(self.views) > MAX_CAMERAS:
            self.keep_cameras(list(self.views)[-MAX_CAMERAS:])

    def _keep_tracks(self, kept: list[int]) -> None:
        self.tracks = [self.tracks[at] for at in kept]
        self.evidence.keep_tracks(kept)

    def _follow_unnumbered(self, tracks: list[SeenTrack], start_us: int) -> None:
        if unnumbered := [track for track in tracks if not track.id]:
            recent = (s for s in self.subjects.values() if s.unnumbered and start_us - s.until_us < _UNBROKEN_US)
            number = max(recent, key=lambda subject: subject.until_us, default=Subject(0, 0)).number
            for track in unnumbered:
                track.subject = number

    def _match(self, window: Window, seen: list[Seen], report: Report) -> None:
        """Gives each track its subject, and says whose views may be fused."""
        tracks, holders = [each.track for each in seen], dict[tuple[str, int], SeenTrack]()
        across = len(window.views) > 1 and any(track.id for track in tracks)
        for track, record, sent in seen:
            view, track.fused = self.views[record.camera], True
            view.azimuth_deg = record.azimuth_deg
            track.measure(record, sent, view.scale)
            if across:
                track.note_movement(record, sent)
            # If a track returns beside the one that took its place, the first keeps the subject.
            if track.subject and (other := holders.setdefault((record.camera, track.subject), track)) is not track:
                first, second = sorted([track, other], key=lambda each: each.joined_us)
                holders[record.camera, first.subject], second.subject = first, 0
        self._follow_unnumbered(tracks, window.start_us)
        self.settled = True
        if not across:
            if not all(track.subject for track in tracks):  # of one camera, or of those that do not tell people apart
                self._assign(seen, SURE * (len(window.views) > 1) * (1 - np.eye(len(seen), dtype=np.int64)), report)
            return
        rows = {track: at for at, track in enumerate(self.tracks)}
        scores = self.evidence.update(tracks, [rows[track] for track in tracks], window.end_us)
        matching = self._assign(seen, scores, report)
        oldest = {track.subject: track for track in sorted(tracks, key=lambda each: each.joined_us)[::-1]}
        for at, track in enumerate(tracks):
            track.fused = not (track.id and track.subject) or track is oldest[track.subject] or matching.is_certain(at)
        if any(track.activity > _MOVING for track in tracks):
            self.stirred_us = window.end_us
        self.settled = window.end_us - self.stirred_us > _CALM_US or (
            matching.is_clear() and not self.evidence.is_mapping
        )

    def _assign(self, seen: list[Seen], scores: np.ndarray, report: Report) -> Matching:
        tracks, now_us = [each.track for each in seen], seen[0].record.end_us
        matching = Matching(tracks, scores, now_us)
        before = {track.subject for track in tracks}
        founded = {track.subject for track in tracks if self._founded(track)}

        def new_subject(track: SeenTrack) -> int:
            record = next(each.record for each in seen if each.track is track)
            return self._new_subject(track, record, {each.subject for each in tracks}, report)

        def returning(track: SeenTrack) -> dict[int, int]:
            return dict(continued(track, self.tracks, self.subjects.values(), before, self.views[track.camera]))

        matching.place(returning, new_subject)
        if len(self.subjects) > 1 or scores.min() < 0:
            if matching.revise():
                matching.place(lambda _: {}, new_subject)
            if merged := matching.same_person():
                founded.add(merged)
        first = next((track.subject for track in tracks if not track.id), 0)
        for track in tracks:
            track.subject = track.subject if track.id else first
        for number in sorted(founded - {track.subject for track in tracks}):
            self._remove(self.subjects[number], now_us, "merged", report)
        return matching

    def _founded(self, track: SeenTrack) -> bool:
        """Whether its subject was made for it, and is nobody once it has gone to another."""
        subject = self.subjects.get(track.subject)
        return subject is not None and track.joined_us - subject.since_us <= WINDOW_US

    def _new_subject(self, track: SeenTrack, record: Features, in_view: set[int], report: Report) -> int:
        """0 if the zone is full."""
        now_us = record.end_us
        if len(self.subjects) >= MAX_SUBJECTS:
            spare = [each for each in self.subjects.values() if each.hidden and each.number not in in_view]
            if not spare:
                return 0
            self._remove(min(spare, key=lambda each: (each.on_floor, each.until_us)), now_us, "lost", report)
        just_found = track.since_us == record.start_us and record.sequence * SECOND_US >= _WATCHED_US
        if just_found and track.vote and track.vote.pose == "standing":
            self.views[track.camera].add_door(track)
        self.last_number += 1
        self.subjects[self.last_number] = Subject(self.last_number, record.start_us)
        return self.last_number

    def _update(self, subject: Subject, seen: list[Seen], due: bool, now_us: int, report: Report) -> None:
        if not due:  # one view shows whether the others are worth the cost
            for track, record, sent in seen:
                track.measure(record, sent, self.views[record.camera].scale)
                if track is seen[0].track and not (track.vote and track.vote.pose != subject.votes.pose):
                    break
        first, hidden, areas = not subject.until_us, subject.hidden, subject.areas
        posture = subject.posture, subject.on_floor
        tracks = [each.track for each in seen]
        subject.see(tracks, [each.sent for each in seen], now_us)
        if due:
            subject.unnumbered = not all(track.id for track in tracks)
        if first or hidden:
            report(now_us, "arrived" if first else "found", subject)
        if not first and subject.areas != areas:
            report(now_us, "areas", subject)
        if not first and (subject.posture, subject.on_floor) != posture:
            report(now_us, "posture", subject)

    def _view_of(self, seen: Seen) -> Features:
        _, record, track = seen
        bearing = self.bearings.get(record.camera) if track.id and record.azimuth_deg is None else record.azimuth_deg
        if bearing == record.azimuth_deg and (not record.tracks or record.tracks[0] is track):
            return record
        return replace(record, azimuth_deg=bearing, tracks=[track, *(t for t in record.tracks if t is not track)])

    def _remove(self, subject: Subject, now_us: int, change: Change, report: Report) -> None:
        del self.subjects[subject.number]
        subject.hidden = True
        if subject.until_us:  # else it never arrived
            report(now_us, change, subject)
        if not self.subjects:
            self._set_crowded(False, now_us, report)

    def _set_crowded(self, crowded: bool, now_us: int, report: Report) -> None:
        if crowded != self.crowded:
            self.crowded = crowded
            report(now_us, "crowding", None)


def _leaves_out(record: Features) -> bool:
    """Whether a crowded record lacks people for want of room, and not because bodies have merged for a moment."""
    return len(record.tracks) == MAX_TRACKS or not record.track().id
