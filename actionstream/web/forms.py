"""What the browser may ask for, with its limits."""

from datetime import date
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from schemas.codec import LAST_TIME_US, MAX_NAME_LENGTH
from schemas.errors import UserError
from schemas.labels import action_name
from schemas.records import SECOND_US
from schemas.text import explain

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Integer = Annotated[int, Field(gt=-(2**63), lt=2**63)]
Action = Annotated[str, AfterValidator(action_name)]
Options = Annotated[dict[Name, Name], Field(max_length=50)]
Time = Annotated[int, Field(ge=0, le=LAST_TIME_US)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ById(Form):
    id: Name


class ByName(Form):
    name: Annotated[str, Field(min_length=1, max_length=255)]


class SignIn(Form):
    token: str


class LiveQuery(Form):
    zone: Name
    after: Integer = 0


class Filters(Form):
    zone: Name | None = None
    action: Name | None = None
    from_us: Integer | None = None
    to_us: Integer | None = None
    confidence: float | None = None
    replayed: bool | None = None
    last_number: Integer | None = None


class EventPage(Filters):
    before_us: Integer | None = None
    before_number: Integer = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class OverviewQuery(Form):
    wait: bool = False


class DayQuery(Form):
    zone: Name | None = None
    day: Annotated[date, Field(ge=date(1970, 1, 9), lt=date(9000, 1, 1))]
    timezone: ZoneInfo


class Verdict(ById):
    action: Action | None = None  # what it really was; None if it was right


class Acknowledgement(Form):
    ids: Annotated[list[Name], Field(min_length=1, max_length=1000)]
    by: Annotated[str, Field(max_length=64)] = ""
    false_alarm: bool = False


class TimeRange(ByName):
    from_us: Time
    to_us: Time

    @model_validator(mode="after")
    def _short(self) -> Self:
        if self.to_us - self.from_us > 60 * SECOND_US:
            raise ValueError("ask for at most a minute at a time")
        return self


class Span(Form):
    start_s: Annotated[float, Field(ge=0, lt=1e9)]
    end_s: Annotated[float, Field(lt=1e9)]
    action: Action
    facing_deg: Annotated[float, Field(gt=-1e9, lt=1e9)] | None = None
    subject: Annotated[int, Field(ge=0, lt=10**9)] | None = None

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if round(self.end_s, 6) <= round(self.start_s, 6):
            raise ValueError("a span must end after it starts")
        return self


class Labelling(ByName):
    labels: list[Span]
    version: str


class Record(Form):
    zone: Name
    person: Name


class Train(Form):
    recordings: Annotated[list[str], Field(min_length=1)]
    method: Name = "default"
    options: Options = {}


class Retrain(ById):
    recordings: list[str] = []
    options: Options = {}


class ModelName(ById):
    name: Annotated[str, Field(max_length=64)]


class Publish(ById):
    zone: Name | None = None


async def parse[F: Form](request: web.Request, form: type[F]) -> F:
    """From the query of a GET, else from the JSON body."""
    try:
        if request.method in ("GET", "HEAD"):
            return form.model_validate({name: text for name, text in request.query.items() if name != "token"})
        return form.model_validate_json(await request.read())
    except ValidationError as error:
        raise UserError(explain(error, [form])) from None
