"""Finds people with a network. Motion says where to look, and carries each person from one look to the next."""

from collections.abc import Iterator

import numpy as np

from producers.vision.body import Body, Found
from producers.vision.box import Box
from producers.vision.finders.schedule import Budget, is_easy, look_is_due, may_be_falling
from producers.vision.finders.search import Search, detect_near
from producers.vision.masks import area, grown, share, touching, union
from producers.vision.motion.evidence import Evidence, MotionModel
from producers.vision.picture import BLACK, Frame
from producers.vision.pose.crop import guess_crop
from producers.vision.pose.estimator import Estimator
from producers.vision.tracking.candidate import LEAST_QUALITY, Candidate
from producers.vision.tracking.people import People
from producers.vision.tracking.person import PersonTrack
from schemas.codec import MAX_TRACKS

# The longest steps between frames that are used: for quick movement, for any, and for none.
_QUICK_STEP_S, _BUSY_STEP_S, _CALM_STEP_S = 0.085, 0.14, 0.24  # the last still gives every record a frame
_LASTING_S = 0.5  # after the movement
_LEARN_STEP_S, _CALM_LEARN_STEP_S = 0.3, 1.0
_SEARCH_STEP_S = 0.2  # while somebody is followed
_STILL_PIXELS = 3  # if fewer have moved, the last result holds
_UNLIT = BLACK + 4  # if no pixel is brighter, the camera cannot see

# Runs of a network in a second.
_FOLLOWING_RUNS, _RUNS_A_PERSON = 3, 2
_SEARCH_RUNS, _FIRST_SEARCH_RUNS = 2, 10  # the more while nobody is followed and something new moves
_SAVED_RUNS = 10
_LATE_EFFORT = 0.25  # times those rates while the machine is not keeping up, but for somebody who arrives
_RETRIES = 4  # in turn: a guessed crop, the detector, another guess, the carried crop

_MAX_CANDIDATES = 2
_LEAST_BODY = 0.0015  # of the picture
_TAKEN = 0.3  # of a new mask: with more on somebody who is followed, it is them
_IN_BACKGROUND = 0.6  # a new person whose mask has changed less than this was there when the room was learnt
# Around a person, in girths: what is theirs; what is never learnt; what is not learnt if it has changed.
_OWN, _MARGIN, _NEAR = 0.2, 0.15, 0.7
_LEFT, _SEEN_S = 2.0, 0.7  # a ghost is erased only so near somebody whom the network has seen so lately


class LearnedFinder:
    def __init__(self, allowed: np.ndarray, track_ids: Iterator[int]) -> None:
        self._allowed = allowed
        self._motion: MotionModel | None = None
        self._people = People(allowed, track_ids)
        self._candidates: list[Candidate] = []
        self._search = Search(Box(0, 0, *allowed.shape[::-1]))
        self._bodies: list[Body] = []
        self._following, self._searching = Budget(_SAVED_RUNS), Budget(_SAVED_RUNS)
        self._now_s = self._used_s = self._analysed_s = self._searched_s = self._learnt_s = 0.0
        self._busy_s = self._quick_s = 0.0  # when something last moved, and moved quickly

    def update(self, frame: Frame, elapsed_s: float) -> Found | None:
        self._now_s += elapsed_s
        now_s = self._now_s
        if self._motion and now_s - self._used_s + elapsed_s < self._longest_step_s:
            return None
        count, step_s, self._used_s = len(self._people.tracks), now_s - self._used_s, now_s
        effort = _LATE_EFFORT if frame.late else 1
        self._following.earn(step_s * effort * (_FOLLOWING_RUNS + _RUNS_A_PERSON * count))
        arriving = self._search.urgent and not count
        self._searching.earn(step_s * (_FIRST_SEARCH_RUNS if arriving else effort * _SEARCH_RUNS))
        picture = frame.read(frame.whole)
        if picture[0].max() <= _UNLIT:
            return Found(doubtful=True)
        motion = self._motion = self._motion or MotionModel(picture, self._allowed)
        moved = motion.moved(picture)
        if area(moved) >= _STILL_PIXELS or self._has_work():
            seen = self._analyse(frame, picture, moved, motion)
            self._bodies = [track.body(seen) for track in self._people.tracks if track.reported]
        else:
            self._bodies = [body._replace(joints=None) for body in self._bodies]
        return Found(self._bodies, moved, doubtful=motion.camera_moves, crowded=len(self._bodies) > 1)

    @property
    def _longest_step_s(self) -> float:
        if self._now_s - self._quick_s < _LASTING_S:
            return _QUICK_STEP_S
        return _BUSY_STEP_S if self._now_s - self._busy_s < _LASTING_S else _CALM_STEP_S

    @property
    def _tracks(self) -> list[PersonTrack]:
        return self._people.tracks + [candidate.track for candidate in self._candidates]

    def _has_work(self) -> bool:
        now_s, tracks = self._now_s, self._people.tracks
        return (
            bool(self._candidates)
            or now_s - self._learnt_s >= _CALM_LEARN_STEP_S
            or self._search.has_work
            or self._search.scan_is_due(bool(tracks), now_s)
            or any(track.lost_s or look_is_due(track, now_s) for track in tracks)
        )

    def _analyse(self, frame: Frame, picture: np.ndarray, moved: np.ndarray, motion: MotionModel) -> Evidence:
        now_s, people, rebuilds = self._now_s, self._people, motion.rebuilds
        elapsed_s, self._analysed_s = now_s - self._analysed_s, now_s
        masks, boxes = union((t.mask for t in self._tracks), moved), [track.box for track in self._tracks]
        seen = motion.update(picture, moved, masks, boxes, elapsed_s)
        if motion.rebuilds > rebuilds and not motion.disturbed:
            self._search.restart_scan()
        for track in self._tracks:
            if track.follow(seen, motion.flow, people.others(track), now_s, elapsed_s):
                self._busy_s = now_s

        estimator = Estimator(frame, seen.room, self._allowed, self._following.spend)
        for track in sorted(people.tracks, key=lambda track: track.looked_s):
            if self._following and look_is_due(track, now_s):
                self._look_again(track, estimator, seen)
        for candidate in self._candidates:
            self._check(candidate, estimator, seen)
        for mistake in people.update(seen, now_s, elapsed_s):
            self._search.reject(mistake.mask)
        if not people.visible or now_s - self._searched_s >= _SEARCH_STEP_S:
            self._search_once(frame, seen)

        self._decide_candidates(seen, motion)
        if self._search.urgent or self._candidates or (self._search.scanning and not people.tracks):
            self._busy_s = now_s
        if self._candidates or len(people.visible) > 1 or any(map(may_be_falling, people.tracks)):
            self._quick_s = self._busy_s
        if now_s - self._learnt_s >= _LEARN_STEP_S and not frame.damaged:
            self._learn(seen, motion)
        return seen

    def _search_once(self, frame: Frame, seen: Evidence) -> None:
        followed = self._people.visible + [candidate.track for candidate in self._candidates]
        explained = union((grown(track.mask, _OWN * track.girth + 1) for track in followed), seen.moved)
        self._search.update(seen, explained, self._people.visible, self._now_s, self._now_s - self._searched_s)
        self._searched_s = self._now_s
        if self._searching:
            self._look_for_more(Estimator(frame, seen.room, self._allowed, self._searching.spend), seen)

    def _look_again(self, track: PersonTrack, estimator: Estimator, seen: Evidence) -> None:
        others, crop = (
            self._people.others(track),
            track.crop._replace(mirrored=track.looks % 2 > 0 and not track.trial.proven),
        )
        rounds, turn = divmod(track.failures, _RETRIES)
        if turn:
            crop = guess_crop(track.mask, rounds * (_RETRIES - 1) + turn - 1)
        if turn == 2 and (found := detect_near(estimator, track.mask, rounds, others)):
            crop = found.crop
        hidden = self._people.hidden_by(track) if turn == 1 else None
        painted = grown(others, 1) & seen.known & ~track.mask
        pose = estimator.pose(hidden.sure.crop if hidden else crop, painted, quick=is_easy(track))
        if hidden:
            self._people.hand_over(track, hidden, pose)
        track.correct(pose, seen, others, self._now_s)
        if not track.failures:
            self._people.identify(track, pose, seen.picture)

    def _check(self, candidate: Candidate, estimator: Estimator, seen: Evidence) -> None:
        if self._following:
            crop, others = candidate.track.crop._replace(mirrored=candidate.looks % 2 > 0), self._people.mask()
            candidate.weigh(estimator.pose(crop, others & seen.known), seen, others, self._now_s)

    def _look_for_more(self, estimator: Estimator, seen: Evidence) -> None:
        if len(self._candidates) >= _MAX_CANDIDATES or len(self._tracks) > MAX_TRACKS:  # one more shows a crowd
            return
        now_s, others = self._now_s, self._people.mask()
        place = self._search.next_place(estimator, others, not self._candidates, now_s)
        if place is None:
            return
        is_guess = place.detection is None  # most fail, so they are made cheaply
        pose = estimator.pose(place.crop, grown(others, 1) & seen.known, quick=is_guess)
        taken = grown(union((candidate.track.mask for candidate in self._candidates), others) | others, 1)
        if (
            pose.quality > LEAST_QUALITY
            and area(pose.mask) > _LEAST_BODY * others.size
            and share(pose.mask, taken) < _TAKEN
        ):
            candidate = Candidate(pose, place.detection, self._search.doubt(pose.mask), now_s)
            self._candidates.append(candidate)
            candidate.weigh(pose, seen, others, now_s)
            if candidate.is_promising and not candidate.is_confirmed(returning=False, alone=not area(others)):
                self._check(candidate, estimator, seen)
        elif place.blob is not None:
            self._search.fail(place.blob, now_s)

    def _decide_candidates(self, seen: Evidence, motion: MotionModel) -> None:
        for candidate in list(self._candidates):
            track = candidate.track
            missing = self._people.missing_near(track.box, self._now_s)
            if candidate.is_confirmed(returning=missing is not None, alone=not self._people.visible):
                if not missing and (missing := self._people.part_of(track, self._now_s)):
                    track.take_in(missing.mask)
                self._people.add(track, missing, self._now_s)
                if share(track.mask, seen.changed) < _IN_BACKGROUND:
                    motion.forget(grown(track.mask, 2) & ~seen.changed)
            elif candidate.is_hopeless(self._now_s):
                self._search.fail(track.mask, self._now_s)
                if candidate.looks > 2 and not candidate.supported:
                    self._search.reject(track.mask)
            else:
                continue
            self._candidates.remove(candidate)

    def _learn(self, seen: Evidence, motion: MotionModel) -> None:
        hidden = grown(self._search.untried, 2)
        sure = (track for track in self._people.tracks if self._now_s - track.seen_s < _SEEN_S)
        left = union((grown(track.mask, _LEFT * track.girth) for track in sure), hidden)
        for track in self._tracks:
            attached = touching(seen.changed, track.mask) | (seen.faint & seen.recent)
            hidden |= grown(track.mask, _MARGIN * track.girth + 1) | (attached & grown(track.mask, _NEAR * track.girth))
        motion.learn(
            seen, union((track.mask for track in self._tracks), hidden), left, hidden, self._now_s - self._learnt_s
        )
        self._learnt_s = self._now_s
