"""A mark says what really happened at one time. NAME.mark.json lies beside a recording of the seconds around it."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from schemas.codec import LAST_TIME_US
from schemas.errors import NewerFormat, UserError
from schemas.labels import OTHER, action_name
from schemas.records import SECOND_US, Features
from schemas.text import explain, read_text
from schemas.times import local_time
from schemas.writing import write_whole

FORMAT_VERSION = 1  # it goes up when an earlier release would misread the file
MARK_SUFFIX = ".mark.json"

Time = Annotated[int, Field(ge=0, le=LAST_TIME_US)]
Span = tuple[Time, Time]
TrackKey = tuple[str, int, int]
"""A camera, its run, and the track's id."""
MARKS_PERSON = "marks"  # stands for the person in every mark that is trained on


class Mark(BaseModel):
    """Times are those of the records, in microseconds."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT_VERSION
    id: str = Field(pattern=r"^[0-9a-f]+$")
    zone: str
    input: str | None = None  # the file that it was cut from; None for a live zone
    origin_us: Time = 0  # that file's zero
    start_us: Time
    end_us: Time
    action: Annotated[str, AfterValidator(action_name)]  # what happened; `other` for no action
    reported: str | None = None  # the action of the event, if there was one
    tracks: list[TrackKey] = []  # of the person whom it is about; none if nobody else is in view
    unreviewed: list[Span] = []  # other events nearby, which may be right or wrong

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if self.end_us <= self.start_us:
            raise ValueError("end_us must be later than start_us")
        return self

    @property
    def verdict(self) -> Literal["right", "wrong", "missed"]:
        return "missed" if self.reported is None else "right" if self.reported == self.action else "wrong"

    def __str__(self) -> str:
        where = f"{self.input or self.zone}, {shown_span(self.start_us, self.end_us, self.origin_us)}"
        truth = f", it was {self.action}" * (self.verdict == "wrong" and self.action != OTHER)
        return f"{self.id}  {where}: {self.reported or self.action} is {self.verdict}{truth}"


def track_key(record: Features) -> TrackKey:
    """Of its first track."""
    return record.camera, record.run_id, record.track().id


def shown_span(start_us: int, end_us: int, origin_us: int) -> str:
    """In a file's own seconds; or, with an origin of 0, by the clock."""
    if origin_us:
        return f"{(start_us - origin_us) / SECOND_US:.2f} to {(end_us - origin_us) / SECOND_US:.2f} s"
    return f"{local_time(start_us)} for {(end_us - start_us) / SECOND_US:.1f} s"


def mark_path(recording: Path) -> Path:
    return recording.with_suffix(MARK_SUFFIX)


def read_mark(path: Path) -> Mark:
    try:
        fields = json.loads(read_text(path, "mark"))
        if isinstance(fields, dict) and fields.get("format", FORMAT_VERSION) > FORMAT_VERSION:
            raise NewerFormat(f"the mark {path}")
        return Mark.model_validate(fields)
    except ValidationError as error:
        raise UserError(f"{path} is not a mark: {explain(error, [Mark])}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path} is not a mark: {error}") from None


def write_mark(path: Path, mark: Mark) -> None:
    write_whole(path, f"{mark.model_dump_json(indent=2)}\n".encode())
