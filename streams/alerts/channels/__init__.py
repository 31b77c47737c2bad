"""Ways to deliver an alert. A channel is a module here, named after its key in the rules file, with a `Channel`."""

import os
import pkgutil
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from inspect import isabstract
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, SecretStr

from schemas.errors import BrokenPlugin
from schemas.plugins import Registry
from streams.alerts.alert import Alert
from streams.alerts.overview import Listener, Overview

TIMEOUT_S = 10.0


class Undelivered(Exception):
    """The receiver cannot be reached. The message is logged, so it never holds an address or a secret."""


class Refused(Undelivered):
    """The receiver answered with an error, which may be about this alert alone."""


class Busy(Undelivered):
    """The receiver has said how long to leave it alone."""

    def __init__(self, message: str, wait_s: float) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class NoSubscriber(Undelivered):
    """Nobody listens for this rule's alerts now. Somebody may for those of another rule."""


class ReceiverAway(Undelivered):
    """All have it but one receiver, which is away. It is held, and sent again after `Listener.resend`."""


def _variable(match: re.Match[str]) -> str:
    if value := os.environ.get(match[1]):
        return value
    raise ValueError(f"the environment variable {match[1]} is not set")


def _expand(value: object) -> object:
    return re.sub(r"\$\{(\w+)\}", _variable, value).strip() if isinstance(value, str) else value


Secret = Annotated[SecretStr, BeforeValidator(_expand)]
"""Text in which ${NAME} stands for an environment variable."""


class BaseChannel(BaseModel):
    """Its fields are the channel's settings. Only `open` and `send` may touch the network."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    def open(self, name: str, rules: Sequence[str]) -> None:
        """Start connecting, without waiting. `name` is that of the rules file, and `rules` notify this channel."""

    def open_for_test(self, name: str, rules: Sequence[str]) -> None:
        """Like `open`, beside a process that may have this channel open too."""
        self.open(name, rules)

    def attach(self, listener: Listener) -> None:
        """Called before `open`, for a channel whose receivers can answer."""

    def show_overview(self, overview: Overview) -> None:
        """Called before `open`, and whenever the overview changes. It must not wait."""

    def connection_fault(self) -> str | None:
        """For a channel that stays connected: why it is not, before any alert has had to fail."""
        return None

    def channel_kind(self) -> str:
        return next((name for name in type(self).model_fields if name in CHANNELS), type(self).__name__)

    def by_recipient(self) -> Mapping[str, BaseChannel]:
        """A channel for each recipient that can fail alone, by a key of letters and digits that stays the same."""
        return {"": self}

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Return once the receiver has the alert, or raise Undelivered."""

    def close(self) -> None:
        """Let go of the connection."""


def _check_channel(plugin: object) -> None:
    if not (isinstance(plugin, type) and issubclass(plugin, BaseChannel)) or isabstract(plugin):
        raise TypeError("it is not a subclass of BaseChannel with a `send`")


CHANNELS: Registry[type[BaseChannel]] = Registry(
    "channel", {each.name: f"{__name__}.{each.name}:Channel" for each in pkgutil.iter_modules(__path__)}, _check_channel
)


def parse_channel(settings: object) -> BaseChannel:
    keys = list(settings) if isinstance(settings, dict) else []
    # A plug-in may share its name with a setting of a built-in channel, such as `topic`.
    given = list(filter(CHANNELS.is_built_in, keys)) or [key for key in keys if key in CHANNELS]
    if len(given) != 1:
        raise ValueError(f"a channel needs exactly one of: {', '.join(CHANNELS)}")
    try:
        return CHANNELS[given[0]].model_validate(settings)
    except BrokenPlugin as error:
        raise ValueError(str(error)) from error
