"""The open channels of a rules file, with their delivery queues."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from streams.alerts.channels import BaseChannel
from streams.alerts.delivery import DeliveryQueue
from streams.alerts.health import ChannelHealth
from streams.alerts.overview import Answer, Listener, Overview
from streams.alerts.rules import Rules
from streams.alerts.state_file import StateFile

log = logging.getLogger(__name__)

STOP_TIMEOUT_S = 2.0


@dataclass
class _OpenChannel:
    channel: BaseChannel
    rules: list[str]
    queues: list[DeliveryQueue]

    def serves(self, channel: BaseChannel, rules: list[str]) -> bool:
        return (type(channel), dict(channel), rules) == (type(self.channel), dict(self.channel), self.rules)

    def wake(self) -> None:
        for queue in self.queues:
            queue.wake()

    def resend(self) -> None:
        for queue in self.queues:
            queue.resend()


class Dispatcher:
    """`name` is that of the rules file. `answer` is told of acknowledgements that come through a channel."""

    def __init__(self, name: str, store: StateFile, answer: Callable[[Answer], None]) -> None:
        self._name, self._store, self._answer = name, store, answer
        self._open: dict[str, _OpenChannel] = {}

    def configure(self, rules: Rules, overview: Overview) -> None:
        """Channels that are as they were stay open. If a new one cannot be opened, nothing changes."""
        kept, fresh = {}, {}
        with ExitStack() as undo:
            for name, channel in rules.channels.items():
                if name in self._open and self._open[name].serves(channel, rules.rules_of(name)):
                    kept[name] = self._open[name]
                    continue
                parts = channel.by_recipient()
                queues = [DeliveryQueue(name, part, self._store, key, parts) for key, part in parts.items()]
                opened = fresh[name] = _OpenChannel(channel, rules.rules_of(name), queues)
                channel.attach(Listener(self._answer, opened.wake, opened.resend, self._store.release(name)))
                channel.show_overview(overview)
                channel.open(self._name, opened.rules)
                undo.callback(channel.close)
            undo.pop_all()
        _close([each for name, each in self._open.items() if name not in kept])
        self._open = {name: (kept | fresh)[name] for name in rules.channels}
        for name, opened in fresh.items():
            self._store.drop_delivered(name, opened.channel.by_recipient())
            for queue in opened.queues:
                queue.start()
        for name, count in list(self._store.parked.items()):
            if name and count and name not in self._open:
                log.warning("%d alerts wait for the channel %s, which is no longer in the rules file", count, name)

    def wake(self, names: Iterable[str]) -> None:
        for name in self._open.keys() & names:
            self._open[name].wake()

    def show(self, overview: Overview) -> None:
        for each in self._open.values():
            each.channel.show_overview(overview)

    def queues(self) -> Iterator[DeliveryQueue]:
        return (queue for each in self._open.values() for queue in each.queues)

    def health(self) -> list[ChannelHealth]:
        return [self._health_of(name, each) for name, each in self._open.items()]

    def _health_of(self, name: str, opened: _OpenChannel) -> ChannelHealth:
        queues = opened.queues
        faults = [
            f"recipient {number}: " * (len(queues) > 1) + queue.fault
            for number, queue in enumerate(queues, 1)
            if queue.fault
        ]
        return ChannelHealth(
            name=name,
            kind=opened.channel.channel_kind(),
            problem="; ".join(faults) or opened.channel.connection_fault(),
            parked=self._store.parked.get(name, 0),
            delivered=sum(queue.delivered for queue in queues),
            failures=sum(queue.failures for queue in queues),
        )

    def close(self) -> None:
        _close(list(self._open.values()))


def stop_queues(queues: list[DeliveryQueue]) -> None:
    """Lets deliveries under way finish, so that they need not be repeated."""
    deadline = time.monotonic() + STOP_TIMEOUT_S
    for queue in queues:
        queue.stop()
    for queue in queues:
        queue.join(max(deadline - time.monotonic(), 0))


def _close(channels: list[_OpenChannel]) -> None:
    stop_queues([queue for each in channels for queue in each.queues])
    for each in channels:
        each.channel.close()
