"""Turns the arguments of `run` into a plan, and finds what is wrong with them before anything starts."""

from pathlib import Path

from actionstream.service.folder import DataFolder
from actionstream.service.jobs import CamerasJob, CameraState
from actionstream.web.listening import listen
from schemas.address import Address
from schemas.errors import UserError
from schemas.site import SITE_FILE, lone_camera, parse_site
from schemas.text import parse_toml
from schemas.writing import write_whole
from streams.alerts.default_rules import DEFAULT_RULES
from streams.edited_file import EditedFile

EMPTY_SITE = """\
# The zones, and the cameras that watch each. A change takes effect as soon as this file is saved.
#
# [zones.hall.cameras.north]
# source = "rtsp://viewer:password@north.example/stream"
"""


def cameras_job(source: str | None, folder: DataFolder) -> CamerasJob:
    """For a site file, session, video, folder of images, URL or device; or else for the folder's own site file."""
    if source is None:
        _create(folder.site, EMPTY_SITE)
    path = folder.site if source is None else Path(source)
    if not _is_on_disk(path):
        if (address := Address.parse(str(source))).live:
            return CamerasJob([CameraState(lone_camera(str(source)))])
        if not _is_on_disk(path := Path(address.target)):
            raise UserError(f"{address} does not exist")
    path = path.absolute()
    if (path / SITE_FILE).is_file():
        path /= SITE_FILE
    if path.suffix.lower() == ".avro":
        raise UserError(f"{path} is a recording: start `run` without it, and then `actionstream replay` it")
    if path.suffix.lower() != ".toml":
        return CamerasJob([CameraState(lone_camera(path))])
    text = (file := EditedFile(path, "site file", folder.site_in_force)).text_in_force()
    return CamerasJob(list(map(CameraState, parse_site(text, path, may_be_empty=True))), file, text)


def rules_file(given: Path | None, folder: DataFolder) -> EditedFile:
    """The folder's own begins with the default rules."""
    if given is None:
        _create(folder.rules, DEFAULT_RULES)
    file = EditedFile((given or folder.rules).absolute(), "rules file", folder.rules_in_force)
    parse_toml(file.text_in_force(), file.path)  # the rules' own process checks the rest, with their libraries
    return file


def usable_port(host: str, port: int) -> int:
    """For 0, a free one, which the page then keeps when it is started again."""
    with listen(host, port) as server:
        return server.getsockname()[1]


def _create(path: Path, text: str) -> None:
    if not (path.exists() and path.stat().st_size):  # a power cut can leave a new file empty
        write_whole(path, text.encode())
        path.chmod(0o600)  # it will hold passwords


def _is_on_disk(path: Path) -> bool:
    return path.is_file() or path.is_dir()
