"""Site files: the zones, and the cameras that watch each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from schemas.address import Address
from schemas.codec import MAX_AREA_NAME_LENGTH, MAX_CAMERAS, MAX_GRACE_MS, MAX_NAME_LENGTH
from schemas.errors import UserError
from schemas.records import DEFAULT_GRACE_MS
from schemas.text import explain, parse_toml, read_text

SITE_FILE = "site.toml"
LABELS_FILE = "labels.csv"

_FORMAT_CODES = {
    "mjpg": "mjpeg",
    "yuyv": "yuyv422",
    "yuy2": "yuyv422",
    "uyvy": "uyvy422",
    "yu12": "yuv420p",
    "i420": "yuv420p",
    "grey": "gray",
    "y16": "gray16le",
}

DeviceFormat = Literal[
    "mjpeg", "h264", "yuyv422", "uyvy422", "nv12", "yuv420p", "rgb24", "bgr24", "bgr0", "gray", "gray16le"
]
InputKind = Literal["video", "silhouettes"]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f]+$")]
AreaName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_AREA_NAME_LENGTH, pattern=r"^[^\x00-\x1f]+$"),
]
Share = Annotated[float, Field(ge=0, le=1)]
Polygon = Annotated[list[tuple[Share, Share]], Field(min_length=3, max_length=1000)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _clockwise(degrees: object) -> object:
    """People also write -90, 360 and "180"."""
    turns = {str(each): each % 360 for each in range(-270, 361, 90)}
    return turns.get(str(degrees).strip().removesuffix(".0"), str(degrees))


def _size(text: object) -> str:
    if not (sides := re.fullmatch(r"\s*([1-9][0-9]{1,3})\s*[xX×*]\s*([1-9][0-9]{1,3})\s*", str(text))):
        raise ValueError('write the width and the height as in "640x480"')
    return f"{sides[1]}x{sides[2]}"


def _device_format(name: object) -> str:
    """FFmpeg's name, also for the four-letter codes that other tools show."""
    name = re.sub(r"[\s.]", "", str(name)).lower()
    return _FORMAT_CODES.get(name, name)


def _fingerprint(text: object) -> str:
    """Browsers and OpenSSL show it in capitals, with colons or spaces."""
    digits = re.sub(r"^sha-?256(fingerprint=)?|:", "", "".join(str(text).lower().split()))
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("it must be a SHA-256 fingerprint of 64 hexadecimal digits, as `actionstream check` shows it")
    return f"sha256:{digits}"


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, coerce_numbers_to_str=True
    )


class CameraSettings(Table):
    source: str = Field(
        min_length=1,
        max_length=4096,
        repr=False,
        description="A URL, a device, or a video or folder of images relative to the site file. "
        "${NAME} stands for that environment variable.",
    )
    azimuth_deg: float | None = Field(
        default=None, ge=-360, le=720, description="Where it looks, clockwise seen from above, from any common zero."
    )
    input: Annotated[InputKind, AnyCase] = Field(
        default="video", description="`silhouettes` if the picture is white on black already."
    )
    include: list[Polygon] = Field(
        default=[], max_length=100, description="Watch only inside these polygons of [x, y] points, each 0 to 1."
    )
    exclude: list[Polygon] = Field(default=[], max_length=100, description="Ignore what lies inside these polygons.")
    areas: dict[AreaName, Polygon] = Field(
        default={}, max_length=100, description="Named polygons. One name in two cameras is one area."
    )
    rotate: Annotated[Literal[0, 90, 180, 270], BeforeValidator(_clockwise)] = Field(
        default=0, description="Degrees clockwise that make the picture upright, on top of its rotation metadata."
    )
    finder: Annotated[Name, AnyCase] | None = Field(
        default=None, description="What finds people in the picture: `learned`, `background` or a plug-in's name."
    )
    transport: Annotated[Literal["tcp", "udp"], AnyCase] = Field(default="tcp", description="How RTSP carries video.")
    certificate: Annotated[str, BeforeValidator(_fingerprint)] | None = Field(
        default=None, description="The fingerprint of the only certificate that this camera may show."
    )
    fps: float | None = Field(
        default=None, ge=1, le=240, description="The rate of a folder of images, a snapshot URL or a USB camera."
    )
    size: Annotated[str, BeforeValidator(_size)] | None = Field(
        default=None, description="The width and height to ask of a USB camera."
    )
    format: Annotated[DeviceFormat, BeforeValidator(_device_format)] | None = Field(
        default=None, description="The compression or pixel format to ask of a USB camera."
    )


class ZoneSettings(Table):
    cameras: dict[Name, CameraSettings] = Field(min_length=1, description="The cameras that watch the same place.")
    grace_s: float = Field(
        default=DEFAULT_GRACE_MS / 1000,
        ge=0,
        le=MAX_GRACE_MS / 1000,
        description="How long the zone waits for a camera that is behind the others.",
    )

    resting: Annotated[list[AreaName], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)] = (
        Field(default=[], max_length=100, description="The areas where lying is not on the floor, such as a bed.")
    )

    def spellings(self) -> dict[str, str]:
        """Letter case does not tell areas apart. Each is spelt as the first camera has it."""
        return {name.casefold(): name for camera in reversed(self.cameras.values()) for name in camera.areas}

    @model_validator(mode="after")
    def _areas_agree(self) -> Self:
        for name, camera in self.cameras.items():
            if len({area.casefold() for area in camera.areas}) < len(camera.areas):
                raise ValueError(f"the camera {name} has two areas whose names differ only in letter case")
        known = self.spellings()
        if unknown := [name for name in self.resting if name.casefold() not in known]:
            areas = f"the areas are {', '.join(sorted(known.values()))}" if known else "there are none"
            raise ValueError(f"`resting` names {unknown[0]!r}, but no camera of the zone has that area: {areas}")
        return self

    @field_validator("cameras", mode="before")
    @classmethod
    def _not_too_many(cls, cameras: object) -> object:
        if isinstance(cameras, dict) and len(cameras) > MAX_CAMERAS:
            raise ValueError(
                f"there are {len(cameras)}, and a zone can have at most {MAX_CAMERAS}: split it into zones"
            )
        return cameras


class Site(Table):
    zones: dict[Name, ZoneSettings] = Field(min_length=1, description="The places that are watched.")


@dataclass(frozen=True)
class Camera:
    """One camera with all that it needs to run."""

    zone: str
    name: str
    settings: CameraSettings
    folder: Path = Path()  # where a relative source starts
    grace_ms: int = DEFAULT_GRACE_MS
    resting: tuple[str, ...] = ()  # the zone's resting areas

    @property
    def address(self) -> Address:
        """Read only when the camera runs, so that a machine needs no password but its own cameras'."""
        return Address.parse(self.settings.source, self.folder)

    def __str__(self) -> str:
        return f"{self.zone}/{self.name}"


def read_site(path: Path, may_be_empty: bool = False) -> list[Camera]:
    """The cameras of a site file, or of the one in a session's folder."""
    if path.is_dir():
        path /= SITE_FILE
    return parse_site(read_text(path, "site file"), path, may_be_empty)


def parse_site(text: str, path: Path, may_be_empty: bool = False) -> list[Camera]:
    """As if the file at `path` held this text."""
    tables = parse_toml(text, path)
    if may_be_empty and tables in ({}, {"zones": {}}):
        return []
    try:
        site = Site.model_validate(tables)
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error, (Site, ZoneSettings, CameraSettings))}") from None
    return [camera for name, zone in site.zones.items() for camera in _cameras_of(name, zone, path.parent)]


def _cameras_of(zone_name: str, zone: ZoneSettings, folder: Path) -> Iterator[Camera]:
    spellings = zone.spellings()
    resting = tuple(spellings[name.casefold()] for name in zone.resting)
    for name, settings in zone.cameras.items():
        areas = {spellings[area.casefold()]: corners for area, corners in settings.areas.items()}
        yield Camera(
            zone_name, name, settings.model_copy(update={"areas": areas}), folder, round(zone.grace_s * 1000), resting
        )


def lone_camera(source: Path | str) -> Camera:
    """For a file, or a live source, that no site file describes."""
    if isinstance(source, str):
        return Camera("live", "camera", CameraSettings(source=source))
    zone = source.absolute().stem.encode(errors="replace").decode()[:MAX_NAME_LENGTH]
    return Camera(zone, "camera", CameraSettings(source="."), source)  # so that no part of its name is interpreted


def with_input(cameras: list[Camera], input: str | None) -> list[Camera]:
    """As `--input` asks; None leaves each camera's own setting."""
    if input is None:
        return cameras
    if input.lower() not in get_args(InputKind):
        raise UserError(f"--input is {' or '.join(get_args(InputKind))}, not {input!r}")
    return [replace(each, settings=each.settings.model_copy(update={"input": input.lower()})) for each in cameras]


def with_finder(cameras: list[Camera], name: str | None) -> list[Camera]:
    """As `--finder` asks, for the cameras that name no finder of their own."""
    finder = (name or "").strip().lower() or None
    return [
        replace(each, settings=each.settings.model_copy(update={"finder": each.settings.finder or finder}))
        for each in cameras
    ]


def choose_cameras(cameras: list[Camera], names: Sequence[str] | None) -> list[Camera]:
    """Each name is CAMERA or ZONE/CAMERA. No names means all."""
    for name in names or ():
        if not any(name in (camera.name, str(camera)) for camera in cameras):
            raise UserError(f"there is no camera {name!r}; the cameras are {', '.join(map(str, cameras))}")
    return [camera for camera in cameras if not names or camera.name in names or str(camera) in names]
