"""A data folder as one ZIP file, and back."""

import json
import logging
import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from actionstream.service.folder import DATABASE_SUFFIX, LOCK_SUFFIX, SOURCES_FILE, DataFolder
from actionstream.service.wording import size_text
from schemas.database import copy_database
from schemas.errors import NewerFormat, UserError
from schemas.writing import naming

log = logging.getLogger(__name__)

FORMAT_VERSION = 1  # it goes up when an earlier release would misread the file
MANIFEST = "actionstream-backup.json"
MAX_MANIFEST_BYTES = 10_000
LOCK_TIMEOUT_S = 60
COMPRESSION_LEVEL = 1
_OF_THE_DISK = "lost+found"  # where the data folder is a file system of its own
_PASSING = (LOCK_SUFFIX, ".part", *(DATABASE_SUFFIX + suffix for suffix in ("-wal", "-shm", "-journal")))


def back_up(folder: DataFolder, target: Path, overwrite: bool) -> int:
    """Gives the number of files in it. If it fails, an earlier file of that name is as it was."""
    folder.require_site()
    if target.is_dir():
        raise UserError(f"{target} is a folder: name the file to write, such as {target / 'site.zip'}")
    if target.exists() and not overwrite:
        raise UserError(f"{target} already exists: choose another name, or pass --overwrite")
    if target.resolve().is_relative_to(folder.path.resolve()):
        raise UserError(f"{target} is in the data folder, and would be lost with it: choose another place")
    files = dict(_files_of(folder))
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch, naming(target):
        (draft := Path(scratch, "draft")).touch(0o600)  # it holds passwords and the page's token
        with draft.open("wb") as output:
            count = _write_archive(output, files, Path(scratch, "database"))
            output.flush()
            os.fsync(output.fileno())
        draft.replace(target)
    return count


def back_up_to_stream(folder: DataFolder, output: BinaryIO) -> None:
    folder.require_site()
    with tempfile.TemporaryDirectory() as scratch:
        _write_archive(output, dict(_files_of(folder)), Path(scratch, "database"))


def _files_of(folder: DataFolder) -> Iterator[tuple[str, Path]]:
    """By name, so the copy of the topics comes after the other databases, and holds every model that they name."""
    left_out = (folder.kafka.name, folder.report_file.name, SOURCES_FILE, _OF_THE_DISK)
    for top in sorted(folder.path.iterdir()):
        if top.name not in left_out and not top.name.startswith("."):
            for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
                if path.is_file() and not path.name.endswith(_PASSING):
                    yield path.relative_to(folder.path).as_posix(), path
    for name, path in folder.files_elsewhere().items():
        if path.is_file():
            yield name, path
        else:
            log.warning("warning: %s no longer exists, so the backup lacks it", path)


def _write_archive(output: BinaryIO, files: dict[str, Path], scratch: Path) -> int:
    made = {"version": version("actionstream"), "time": datetime.now(UTC).isoformat(timespec="seconds")}
    with ZipFile(output, "w", ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL, strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, json.dumps({"format": FORMAT_VERSION} | made))
        for name, path in files.items():
            with suppress(FileNotFoundError):  # deleted on the page just now
                archive.write(_copied(path, scratch) if path.suffix == DATABASE_SUFFIX else path, name)
        return len(archive.namelist()) - 1


def _copied(database: Path, copy: Path) -> Path:
    copy.unlink(missing_ok=True)
    try:
        copy_database(database, copy, LOCK_TIMEOUT_S)
    except sqlite3.Error as error:
        raise UserError(f"cannot copy {database}: {error}") from error
    return copy


def restore_from_stream(stream: BinaryIO, folder: DataFolder, overwrite: bool) -> datetime:
    with tempfile.TemporaryFile() as copy:  # a ZIP file is read from its end
        shutil.copyfileobj(stream, copy)
        return restore(copy, "standard input", folder, overwrite)


def restore(source: Path | IO[bytes], name: str, folder: DataFolder, overwrite: bool) -> datetime:
    """Gives when the backup was made. The folder changes only once all of the backup has been read."""
    try:
        with ZipFile(source) as archive:
            made = _made(archive, name)
            with folder.running(), folder.writing():
                _replace_contents(folder, archive, overwrite)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise UserError(f"{name} is damaged, or is not a backup: {error}") from error
    return made


def _made(archive: ZipFile, source: str) -> datetime:
    try:
        with archive.open(MANIFEST) as file:
            manifest = json.loads(file.read(MAX_MANIFEST_BYTES))
        if manifest["format"] > FORMAT_VERSION:
            raise NewerFormat(f"the backup {source}")
        return datetime.fromisoformat(manifest["time"])
    except (LookupError, ValueError, TypeError) as error:
        raise UserError(f"{source} was not written by `actionstream backup`") from error


def _replace_contents(folder: DataFolder, archive: ZipFile, overwrite: bool) -> None:
    spared = (path for path in folder.path.iterdir() if path.suffix != LOCK_SUFFIX and path.name != _OF_THE_DISK)
    old = [path for path in spared if not path.name.startswith(".")]
    if old and not folder.holds_site:
        raise UserError(f"{folder.path} holds other files, and no site: choose an empty folder with --data")
    if old and not overwrite:
        raise UserError(f"{folder.path} holds a site already: choose another --data, or pass --overwrite to delete it")
    members = [each for each in archive.infolist() if each.filename != MANIFEST]
    needed, free = sum(each.file_size for each in members), shutil.disk_usage(folder.path).free
    if needed > free:
        raise UserError(f"the backup needs {size_text(needed)}, and {folder.path} has {size_text(free)} free")
    with tempfile.TemporaryDirectory(dir=folder.path, prefix=".restoring.") as scratch, naming(folder.path):
        new, replaced = Path(scratch, "new"), Path(scratch, "replaced")
        replaced.mkdir()
        new.mkdir()
        for member in members:
            if (path := Path(archive.extract(member, new))).is_file():
                path.chmod(0o600)
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        for paths, place in ((old, replaced), (list(new.iterdir()), folder.path)):
            for path in paths:
                path.rename(place / path.name)
