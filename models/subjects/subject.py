"""One person in a zone: their lasting state, and whether they are still there."""

from dataclasses import dataclass, field

from models.subjects.posture import PoseVotes
from models.subjects.track import SeenTrack
from schemas.records import MISSED_US, SECOND_US, Posture, Track

_BRIEF_US = 3 * SECOND_US  # somebody who was seen for less may never have been there
_SETTLED_US = 2 * SECOND_US  # for so long in one pose, it is no mere shape of somebody who walks out
_HIDDEN_US, _HIDDEN_AT_REST_US = 120 * SECOND_US, 3600 * SECOND_US  # then they are lost
_AREA_WINDOWS = 2  # that a change of area must last


@dataclass(slots=True, eq=False)
class Subject:
    number: int
    since_us: int
    until_us: int = 0  # the end of the last window that had them
    missed_since_us: int = 0  # the same, or later if their cameras could not see
    unnumbered: bool = False  # seen by cameras that do not tell people apart
    cameras: list[str] = field(default_factory=list)  # that saw them last
    hidden: bool = False
    votes: PoseVotes = field(default_factory=PoseVotes)
    posed_us: int = 0  # since when they have had this pose
    areas: list[str] = field(default_factory=list)
    resting: bool = False
    area_cameras: list[str] = field(default_factory=list)  # that saw them in those areas
    next_areas: list[str] = field(default_factory=list)
    next_windows: int = 0

    @property
    def posture(self) -> Posture | None:
        return "sitting" if self.votes.pose == "sitting_low" else self.votes.pose

    @property
    def on_floor(self) -> bool:
        return self.votes.pose in ("lying", "sitting_low") and not self.resting

    @property
    def at_rest(self) -> bool:
        """Nobody walks out sitting or lying."""
        return self.posture in ("sitting", "lying") and self.until_us - self.posed_us >= _SETTLED_US

    def has_left(self, at_exit: bool) -> bool:
        """Once they are missed. Somebody who vanishes in the middle of the room has not."""
        return (at_exit and not self.at_rest) or self.until_us - self.since_us < _BRIEF_US

    @property
    def deadline_us(self) -> int:
        """When they are next taken to have left, to be hidden or to be lost."""
        patience_us = _HIDDEN_AT_REST_US if self.at_rest or self.on_floor else _HIDDEN_US
        return self.missed_since_us + (patience_us if self.hidden else MISSED_US)

    def see(self, tracks: list[SeenTrack], sent: list[Track], end_us: int) -> None:
        first, pose = not self.until_us, self.votes.pose
        self.until_us = self.missed_since_us = end_us
        self.cameras, self.hidden = [track.camera for track in tracks], False
        self.votes.add([track.vote for track in tracks if track.vote and track.measured_us == end_us])
        if self.votes.pose != pose:
            self.posed_us = end_us
        if not (self.areas or self.next_areas or any(each.areas for each in sent)):
            return
        if self.areas and self.posture != "standing" and set(self.area_cameras).isdisjoint(self.cameras):
            return  # the cameras that still see them may not know the area, and they have not walked out of it
        names = sorted({name for each in sent for name in each.areas})
        self.next_areas, self.next_windows = names, min(self.next_windows + 1, 9) if names == self.next_areas else 1
        if first or self.next_windows >= _AREA_WINDOWS or self.votes.pose != pose:  # lying down in bed is one change
            self.areas, self.resting = names, any(each.resting for each in sent)
            self.area_cameras = [camera for camera, each in zip(self.cameras, sent, strict=True) if each.areas]
