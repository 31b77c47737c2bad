"""`follow` and `follow_presence`."""

from collections.abc import Callable, Generator, Iterable, Iterator

from confluent_kafka import Message

from schemas.records import Event, Presence
from schemas.settings import Settings, load_settings
from streams.reading import unique_events, unique_presence
from streams.topics.follower import Follower

__all__ = ["Event", "Presence", "follow", "follow_presence"]


def follow(
    zone: str | None = None, *, from_start: bool = False, idle_exit_s: float | None = None, broker: str | None = None
) -> Generator[Event]:
    """The workers' events from the moment of this call, each once. An action gives `started`, and later `ended`.

    It goes on for ever, or until nothing has come for `idle_exit_s`. The ACTIONSTREAM_* variables say how to reach the
    broker, and `broker` replaces its address.
    """
    settings = settings_for(broker)
    return _read(Follower(settings, settings.topics.events, from_start=from_start), unique_events, zone, idle_exit_s)


def follow_presence(
    zone: str | None = None, *, from_start: bool = False, idle_exit_s: float | None = None, broker: str | None = None
) -> Generator[Presence]:
    """Like `follow`, for arrivals, departures, and changes of posture, of area and of whether the cameras can see."""
    settings = settings_for(broker)
    reader = Follower(settings, settings.topics.presence, from_start=from_start)
    return _read(reader, unique_presence, zone, idle_exit_s)


def settings_for(broker: str | None) -> Settings:
    return load_settings() if broker is None else load_settings(broker=broker)


def _read[Record](
    reader: Follower,
    unique: Callable[[Iterable[Message]], Iterator[Record]],
    zone: str | None,
    idle_exit_s: float | None,
) -> Generator[Record]:
    with reader:
        yield from unique(reader.follow(idle_exit_s, key=zone))
