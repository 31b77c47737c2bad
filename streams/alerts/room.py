"""Who is in a zone, and whether its cameras can see, as far as the alert process knows."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from models.camera_clock import SEEING
from schemas.codec import MAX_TRACKS
from schemas.records import MISSED_US, Posture, Presence, Status

MAX_UNSEEN = 32


class Pose(NamedTuple):
    posture: Posture | None = None
    on_floor: bool = False
    areas: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Occupant:
    pose: Pose
    in_view: bool
    arrived_us: int


class Move(NamedTuple):
    """One subject's change. They have arrived if `before` is None, and gone if `after` is."""

    subject: int
    before: Occupant | None
    after: Occupant | None
    how: str  # a change of presence, or "there" for somebody who was there before the alert process looked


class Snapshot(NamedTuple):
    """What a status says of the room."""

    can_see: bool
    crowded: bool
    poses: dict[int, Pose]
    hidden: list[int]

    @classmethod
    def of(cls, status: Status) -> Self:
        poses = {each.subject: Pose(each.posture, each.on_floor, tuple(each.areas)) for each in status.subjects}
        if status.present and not poses:  # a worker of 0.1 lists nobody
            poses = {0: Pose()}
        can_see = status.can_see and not status.silent and any(camera.state in SEEING for camera in status.cameras)
        return cls(can_see, status.crowded, poses, [each.subject for each in status.subjects if not each.in_view])


@dataclass(slots=True)
class Unseen:
    """A time in which a subject was hidden or, with no subject, no camera could see."""

    subject: int | None
    since_us: int
    until_us: int | None = None


@dataclass(slots=True)
class Room:
    """Times are on the zone's clock, except `heard_us`."""

    occupants: dict[int, Occupant] = field(default_factory=dict)
    can_see: bool = True  # by its last record
    unheard: bool = False  # its records have stopped
    crowded: bool = False
    clock_us: int = 0  # the state is known until then; 0 if nothing is known
    changed_us: int = 0  # of the last change of presence
    adopted_us: int = 0  # of the last status that was believed over the changes
    sight_us: int = 0  # since when it has been seen
    heard_us: int = 0  # this machine's time when the zone's clock last moved
    replay: str = ""  # tells one replay from the next
    unseen: list[Unseen] = field(default_factory=list)

    @property
    def is_seen(self) -> bool:
        return self.can_see and not self.unheard

    def is_alone(self, subject: int) -> bool:
        """Hidden people are no company: they may be asleep, or this subject under an earlier number."""
        return not any(each.in_view and number != subject for number, each in self.occupants.items())

    def unseen_us(self, subject: int, since_us: int, until_us: int) -> int:
        """For how much of this time the subject could not be seen."""
        total_us = 0
        for each in self.unseen:  # in the order of their starts, near enough
            if each.subject in (None, subject):
                end_us = min(each.until_us or until_us, until_us)
                total_us += max(0, end_us - max(each.since_us, since_us))
                since_us = max(since_us, end_us)
        return total_us

    def agrees_with(self, snapshot: Snapshot, exactly: bool) -> bool:
        """`exactly` also compares who is hidden, which a status says a second before the changes do."""
        if exactly and snapshot.hidden != [number for number, each in self.occupants.items() if not each.in_view]:
            return False
        return snapshot.can_see == self.can_see and snapshot.poses == {n: e.pose for n, e in self.occupants.items()}

    def apply(self, change: Presence) -> list[Move]:
        now_us, subject, how = change.time_us, change.subject, change.change
        self.changed_us, self.crowded = now_us, change.crowded
        self._set_sight(change.can_see, now_us)
        moves = []
        if subject is not None and how in ("left", "lost", "merged"):
            moves += [self._remove(subject, how, now_us)] if subject in self.occupants else []
        # A worker that has lost its state knows nothing of those who were there, and may use their numbers again.
        for number in list(self.occupants):
            if not change.people or (how == "arrived" and change.people == 1 and not self._is_news(number, change)):
                moves.append(self._remove(number, "lost", now_us))
        if subject is not None and how not in ("left", "lost", "merged"):
            known = subject in self.occupants or how == "arrived"
            pose = Pose(change.posture, change.on_floor, tuple(change.areas))
            moves.append(self._put(subject, pose, change.in_view, how if known else "there", now_us))
        if len(self.occupants) > 2 * MAX_TRACKS:  # records of going were lost, and no status has come
            moves.append(self._remove(next(iter(self.occupants)), "lost", now_us))
        return moves

    def _is_news(self, number: int, arrival: Presence) -> bool:
        """Whether a status has told of this arrival already."""
        return number == arrival.subject and self.occupants[number].arrived_us == self.adopted_us

    def adopt(self, snapshot: Snapshot, now_us: int, first: bool) -> list[Move]:
        """Believes a status, for lack of the changes that led to it."""
        self.adopted_us, self.crowded = now_us, snapshot.crowded
        self._set_sight(snapshot.can_see, now_us)
        moves = []
        for number, each in list(self.occupants.items()):
            if number not in snapshot.poses:
                at_rest = each.pose.posture in ("sitting", "lying")
                moves.append(self._remove(number, "lost" if at_rest else "left", now_us))
        for number, pose in snapshot.poses.items():
            how = "there" if first else "areas" if number in self.occupants else "arrived"
            moves.append(self._put(number, pose, number not in snapshot.hidden, how, now_us))
        return moves

    def _put(self, subject: int, pose: Pose, in_view: bool, how: str, now_us: int) -> Move:
        before = self.occupants.get(subject)
        self.occupants[subject] = after = Occupant(pose, in_view, before.arrived_us if before else now_us)
        self._set_unseen(subject, not in_view, now_us if in_view else now_us - MISSED_US)
        return Move(subject, before, after, how)

    def _remove(self, subject: int, how: str, now_us: int) -> Move:
        self._set_unseen(subject, False, now_us)
        return Move(subject, self.occupants.pop(subject), None, how)

    def _set_sight(self, can_see: bool, now_us: int) -> None:
        if can_see != self.can_see:
            self.can_see, self.sight_us = can_see, now_us
            self._set_unseen(None, not can_see, now_us)

    def _set_unseen(self, subject: int | None, unseen: bool, now_us: int) -> None:
        going_on = next((each for each in self.unseen if each.subject == subject and each.until_us is None), None)
        if unseen and not going_on:
            self.unseen = [*self.unseen, Unseen(subject, now_us)][-MAX_UNSEEN:]
        elif going_on and not unseen:
            going_on.until_us = now_us
