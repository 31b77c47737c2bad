"""`people`."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from actionstream.api.arguments import Names, PathLike, Sources, names_of, path_of, sources_of, user_errors
from actionstream.api.display import BLUE, GREY, Displayable, draw_timeline
from actionstream.inputs.several import Result, all_items, open_inputs
from actionstream.locating.changes import CANNOT_SEE, SILENT_S
from actionstream.locating.finding import looks_in_each
from actionstream.locating.looks import Look, Person

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Look", "Looks", "Person", "people", "people_in_each"]

_LOOK_COLUMNS = ("input", "zone", "camera", "time_s", "state")
_PERSON_COLUMNS = ("subject", "left", "top", "right", "bottom", "posture", "on_floor", "areas", "outline", "joints")


class Looks(list[Look], Displayable):
    """A list of what one camera sees at one moment. Its plot shows who was in each camera's view, and when."""

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        """A row for each person in each look. A look with nobody keeps a row, since its state tells why."""
        rows = []
        for look in self:
            when = [getattr(look, name) for name in _LOOK_COLUMNS]
            who = [[p.subject, *p.box, p.posture, p.on_floor, p.areas, p.outline, p.joints] for p in look.people]
            rows += [[*when, *each] for each in who or [[None] * len(_PERSON_COLUMNS)]]
        return (*_LOOK_COLUMNS, *_PERSON_COLUMNS), rows

    def _draw(self, ax: Axes) -> None:
        draw_timeline(ax, sorted(self._spans()), "Nobody was seen")

    def _spans(self) -> Iterator[tuple[Sequence[str], float, float, str]]:
        """What a look shows lasts until the camera's next look."""
        cameras: dict[tuple[str, str], list[Look]] = {}
        for look in self:
            cameras.setdefault((look.input, f"{look.zone}/{look.camera}"), []).append(look)
        for camera, looks in cameras.items():
            since_s: dict[tuple[str, str], float] = {}
            for look, following in zip(looks, [*looks[1:], None], strict=True):
                since_s = {row: since_s.get(row, look.time_s) for row in _rows_of(look)}
                if following is None or following.time_s - look.time_s > SILENT_S:
                    end_s, ending = look.time_s, set(since_s)
                else:
                    end_s, ending = following.time_s, since_s.keys() - _rows_of(following)
                for name, colour in ending:
                    yield (*camera, name), since_s.pop((name, colour)), end_s, colour


def _rows_of(look: Look) -> set[tuple[str, str]]:
    """Their names and colours."""
    if look.state in CANNOT_SEE:
        return {("cannot see", GREY)}
    return {(f"subject {person.subject}", BLUE) for person in look.people}


@user_errors()
def people(
    input: Sources,
    *,
    cameras: Names | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
    video: PathLike | None = None,
    overwrite: bool = False,
    outlines: bool = True,
) -> Looks:
    """Who is where in videos, sessions, site files or recordings. A live input is read until Ctrl-C.

    With `video` it draws what it sees in that file; for several inputs, in a file each in that folder.
    `outlines=False` leaves each outline empty, and is much faster on a recording.
    """
    results = people_in_each(
        input,
        cameras=cameras,
        input_kind=input_kind,
        finder=finder,
        video=video,
        overwrite=overwrite,
        outlines=outlines,
        keep_going=False,
    )
    return Looks(look for look in all_items(results) if look.state != "ended")


def people_in_each(
    input: Sources,
    *,
    cameras: Names | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
    video: PathLike | None = None,
    overwrite: bool = False,
    outlines: bool = True,
    keep_going: bool = True,
) -> Generator[Result[Look]]:
    """Like `people`, but gives a result for each input, whose `items` come as they are found.

    A camera's last look has the state `ended`. With `keep_going`, a bad input raises only from its own `items`.
    """
    with user_errors():
        sources, output = sources_of(input), None if video is None else path_of(video, "the video")
        inputs = open_inputs(sources, names_of(cameras), input_kind, finder, keep_going)
        yield from looks_in_each(inputs, sources, output, overwrite, outlines)
