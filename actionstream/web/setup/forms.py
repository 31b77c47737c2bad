"""What Set-up may ask for. The files' own checks judge the values."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from actionstream.web.forms import Form
from schemas.site import AreaName, Polygon

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128)]
Scalar = bool | int | float | str
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4096)]


class CameraName(Form):
    zone: Name
    name: Name


class CameraForm(CameraName):
    """What is None stays as the file has it."""

    new: bool = False
    source: Text | None = None
    certificate: Text | None = None
    input: Literal["video", "silhouettes"] | None = None
    rotate: Literal[0, 90, 180, 270] | None = None
    areas: dict[AreaName, Polygon] | None = None
    exclude: list[Polygon] | None = None
    include: list[Polygon] | None = None
    resting: list[AreaName] | None = None  # of this camera's areas


class ByName(Form):
    name: Name


class TableForm(ByName):
    """A rule or a channel. A key that is left out stays as the file has it, and one that is None is removed."""

    new: bool = False
    values: Annotated[dict[Name, Scalar | list[Scalar] | None], Field(max_length=50)]
