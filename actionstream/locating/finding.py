"""The people in inputs, with no broker."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count
from pathlib import Path

from actionstream.inputs.labelling import is_site
from actionstream.inputs.opening import Input, is_on_disk
from actionstream.inputs.several import Result, run_on_each
from actionstream.locating.looks import Look, looks_of
from actionstream.locating.video import FORMATS, PeopleVideo, draft_of
from producers.sources.files import VIDEO_SUFFIXES
from schemas.errors import UserError
from schemas.site import read_site


def looks_in_each(
    inputs: Sequence[tuple[str, Input | Exception]],
    sources: Sequence[str],
    video: Path | None,
    overwrite: bool,
    outlines: bool,
) -> Generator[Result[Look]]:
    """With `video` it draws the looks too: in that file, or for several inputs, in a file each in that folder."""
    names = [each.name if isinstance(each, Input) else None for _, each in inputs]
    outputs = [None] * len(inputs) if video is None else _video_paths(video, names)
    videos = [output for output in outputs if output]
    _check_videos(videos, sources, overwrite)
    try:
        works = [
            partial(looks_in, name=name, video=output, outlines=outlines)
            for (name, _), output in zip(inputs, outputs, strict=True)
        ]
        yield from run_on_each(inputs, works)
    finally:
        for output in videos:  # a child process that is stopped cannot remove its own
            draft_of(output).unlink(missing_ok=True)


def looks_in(source: Input, name: str, video: Path | None = None, outlines: bool = True) -> Iterator[Look]:
    """A live input runs until Ctrl-C, and its video is then kept."""
    looks = looks_of(source.entries(), source.origin_us, name, outlines or video is not None)
    return looks if video is None else PeopleVideo(source, video).writing(looks)


def _video_paths(video: Path, names: list[str | None]) -> list[Path | None]:
    if len(names) == 1:
        if video.suffix.lower() not in FORMATS:
            raise UserError(f"--video needs a name that ends in {', '.join(FORMATS)}, not {video}")
        return [video if names[0] is not None else None]
    if video.suffix.lower() in VIDEO_SUFFIXES or video.is_file():
        raise UserError(f"with several inputs, --video names a folder, which gets a video for each; not {video}")
    taken: set[str] = set()

    def path_of(name: str) -> Path:
        stems = chain([name], (f"{name}-{n}" for n in count(2)))
        taken.add((stem := next(stem for stem in stems if stem.casefold() not in taken)).casefold())
        return video / f"{stem}.mp4"

    return [None if name is None else path_of(name) for name in names]


def _check_videos(videos: list[Path], sources: Sequence[str | Path], overwrite: bool) -> None:
    existing = [video for video in videos if video.exists()]
    read = [path for source in sources for path in _files_of(Path(source))] if existing else []
    for video in existing:
        if any(video.samefile(path) for path in read):
            raise UserError(f"{video} is an input: choose another name for --video")
        if not (overwrite and video.is_file()):
            raise UserError(f"{video} already exists: choose another name, or pass --overwrite")
    for video in videos:
        video.parent.mkdir(parents=True, exist_ok=True)


def _files_of(source: Path) -> list[Path]:
    """Also those of a site's cameras that are not chosen."""
    paths = [source]
    if is_on_disk(source) and is_site(source):
        with suppress(UserError):  # that input is refused in its turn
            for camera in read_site(source):
                with suppress(UserError):
                    paths.append(Path(camera.address.target))
    return list(filter(is_on_disk, paths))
