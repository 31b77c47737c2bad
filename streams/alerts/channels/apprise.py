"""Email, chat and push services, through Apprise."""

import copy
import hashlib
import logging
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

import apprise
from pydantic import PrivateAttr, SecretStr, field_validator

from producers.kafka.waiting import in_thread
from streams.alerts.alert import Alert
from streams.alerts.channels import BaseChannel, Secret, Undelivered

NOTIFY_TYPES = {
    "info": apprise.NotifyType.INFO,
    "warning": apprise.NotifyType.WARNING,
    "critical": apprise.NotifyType.FAILURE,
}
LIMIT_S = 30.0  # a service can take several requests, and Apprise limits only each read
MAX_STUCK = 4
LARGEST_BATCH = 10_000  # of recipients in one request, for any service

# Its messages quote addresses and tokens.
logging.getLogger("apprise").disabled = True

Recipient = tuple[str, Any]
"""The name of a list, and an item of it."""


def _service(url: SecretStr, only: Recipient | None = None) -> apprise.Apprise:
    services = apprise.Apprise(url.get_secret_value())
    if only:
        for name, items in _recipient_lists(services[0]).items():
            setattr(services[0], name, type(items)([only[1]] * (name == only[0])))
    return services


def _requests(service: Any, **changes: object) -> int:
    """How many one message takes, with these changes to the service."""
    changed = copy.copy(service)
    vars(changed).update(changes, retry=0)
    return len(changed)


def _recipient_lists(service: Any) -> dict[str, list[Any] | set[Any]]:
    """Each service has its own names for them. They are the lists that take more requests as they grow."""
    lists = {name: items for name, items in vars(service).items() if items and isinstance(items, list | set)}
    longer = {name: [*items] * LARGEST_BATCH for name, items in lists.items()}
    return {name: lists[name] for name in lists if _requests(service, **{name: longer[name]}) > _requests(service)}


def _recipients(url: SecretStr) -> list[Recipient]:
    """None if one request reaches several, and so works or fails as a whole."""
    service = _service(url)[0]
    recipients = [(name, item) for name, items in _recipient_lists(service).items() for item in items]
    return recipients if _requests(service) > 1 or len(recipients) == 1 else []


class Channel(BaseChannel):
    apprise: Secret

    _recipient: Recipient | None = None
    _stuck: list[Future[Any]] = PrivateAttr(default_factory=list)

    @field_validator("apprise")
    @classmethod
    def _is_one_service(cls, url: SecretStr) -> SecretStr:
        # Apprise does not say which of several failed, so one that is down would make the others repeat the alert.
        if len(_service(url)) != 1:
            raise ValueError("expected one Apprise address, such as ntfys://ntfy.example.org/topic")
        parts = [_service(url, each) for each in _recipients(url)] or [_service(url)]
        if any(_requests(part[0]) > 1 for part in parts):
            raise ValueError("this service's recipients cannot be told apart: give each a channel of its own")
        return url

    def by_recipient(self) -> Mapping[str, BaseChannel]:
        channels = {}
        for recipient in _recipients(self.apprise):
            channel = channels[hashlib.sha256(repr(recipient).encode()).hexdigest()[:12]] = self.model_copy(deep=True)
            channel._recipient = recipient
        return channels or {"": self}

    def send(self, alert: Alert) -> None:
        """It never says Refused: an outage looks the same, and letting later alerts pass would change their order."""
        self._stuck = [each for each in self._stuck if not each.done()]
        if len(self._stuck) < MAX_STUCK:
            attempt = in_thread(lambda: self._notify(alert))
            try:
                if attempt.result(LIMIT_S):
                    return
                raise Undelivered("the service did not take it; `apprise -vv -b test ADDRESS` shows why")
            except TimeoutError:
                self._stuck.append(attempt)
        raise Undelivered(f"no answer within {LIMIT_S:g} s")

    def _notify(self, alert: Alert) -> object:
        return _service(self.apprise, self._recipient).notify(
            title=alert.title,
            body=alert.text,
            notify_type=NOTIFY_TYPES[alert.severity],
            body_format=apprise.NotifyFormat.TEXT,
        )
