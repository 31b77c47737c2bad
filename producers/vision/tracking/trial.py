"""Whether a new track has proved to be a person. Until it has, poor looks can end it."""

from dataclasses import dataclass

# Credit is in the units of a look's quality. Good looks and movement add to it.
_FIRST_CREDIT, _PROVEN_CREDIT = 8, 24
_STILL_QUALITY, _WORST_LOOK = 8.5, -5  # a look adds what it has above this quality, and takes away no more than this
_MOVEMENT_CREDIT = 40  # for moving every pixel of the mask once
_TRAVELLED = 0.3  # body lengths; furniture never goes so far

# Movement proves nothing unless the network has also recognised the body: a curtain moves too.
_RECOGNISED = 15  # the qualities of its looks, added up
_MAX_POOR_LOOKS, _POOR_QUALITY = 8, 1  # before that

# Beside a person, whose shadow makes things seem to move, furniture passes for a second one with qualities up to 9.
_FURNITURE_QUALITY, _CLARITY = 9, 4  # a run of looks must be above the first by the second in all
_LIVELY_CREDIT = 60  # of movement, which does as well


@dataclass(slots=True)
class Trial:
    vouched: float  # what the detector adds to the quality of each look
    look_credit: float = _FIRST_CREDIT
    motion_credit: float = 0.0
    travel: float = 0.0  # in body lengths
    recognition: float = 0.0
    clarity: float = 0.0
    poor_looks: int = 0

    @property
    def travelled(self) -> bool:
        return self.travel >= _TRAVELLED

    @property
    def proven(self) -> bool:
        credit = self.look_credit + self.motion_credit
        return self.recognition >= _RECOGNISED and (self.travelled or credit >= _PROVEN_CREDIT)

    @property
    def lively(self) -> bool:
        return self.travelled or self.motion_credit >= _LIVELY_CREDIT

    @property
    def beyond_doubt(self) -> bool:
        return self.lively or self.clarity >= _CLARITY

    @property
    def failed(self) -> bool:
        if self.recognition < _RECOGNISED and self.poor_looks >= _MAX_POOR_LOOKS:
            return True
        return not self.travelled and self.look_credit + self.motion_credit < 0

    def recognise(self, quality: float) -> None:
        self.recognition += max(quality, 0)
        self.clarity = max(self.clarity + quality - _FURNITURE_QUALITY, 0)

    def add_look(self, quality: float | None) -> None:
        """None is a look that was not believed."""
        if self.proven:
            self.recognise(quality or 0)
            return
        self.look_credit += (
            _WORST_LOOK if quality is None else max(quality + self.vouched - _STILL_QUALITY, _WORST_LOOK)
        )
        self.poor_looks += quality is None or quality < _POOR_QUALITY
        self.recognise(quality or 0)

    def add_motion(self, moved_share: float) -> None:
        self.motion_credit += _MOVEMENT_CREDIT * moved_share
