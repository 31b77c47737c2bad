"""Delivers parked alerts. Each channel and recipient has a thread, so one that is down delays no other."""

import logging
import random
import threading
from collections.abc import Collection
from typing import Protocol

from streams.alerts.alert import Alert
from streams.alerts.channels import Busy, NoSubscriber, ReceiverAway, Refused, Undelivered
from streams.alerts.state_file import REFUSALS_PER_ROUND, StateFile

log = logging.getLogger(__name__)

FIRST_DELAY_S = 0.5
LONGEST_DELAY_S = 20.0


class Sender(Protocol):
    def send(self, alert: Alert) -> None: ...


class DeliveryQueue(threading.Thread):
    def __init__(
        self, name: str, sender: Sender, store: StateFile, recipient: str = "", recipients: Collection[str] = ("",)
    ) -> None:
        super().__init__(daemon=True)
        self.channel = name
        self.sender, self.store, self._recipient, self._recipients = sender, store, recipient, list(recipients)
        self.delivered = self.failures = 0
        self.fault = ""
        self.crash: Exception | None = None  # for the main thread to raise
        self._more, self._stopping, self._resending = threading.Event(), threading.Event(), threading.Event()

    def wake(self) -> None:
        """An alert has been parked. It ends the wait before a retry, since the receiver may be back."""
        self._more.set()

    def resend(self) -> None:
        """Those that are held. This thread releases them, so one that it is about to hold is not left behind."""
        self._resending.set()
        self._more.set()

    def stop(self) -> None:
        self._stopping.set()
        self._more.set()

    def run(self) -> None:
        delay_s = FIRST_DELAY_S
        try:
            while True:
                self._more.clear()
                if self._stopping.is_set():
                    return
                delivered, error = self.delivered, self._deliver_all()
                delay_s = FIRST_DELAY_S if self.delivered > delivered else delay_s
                self._report(error)
                if error is None:
                    self._more.wait()
                elif isinstance(error, Busy):
                    self._stopping.wait(min(max(error.wait_s, FIRST_DELAY_S), threading.TIMEOUT_MAX))
                else:
                    if not isinstance(error, NoSubscriber):  # a new alert may be of a rule that has a listener
                        self._stopping.wait(FIRST_DELAY_S)
                    self._more.wait(max(delay_s * random.uniform(0.5, 1) - FIRST_DELAY_S, FIRST_DELAY_S / 2))
                    delay_s = min(delay_s * 2, LONGEST_DELAY_S)
        except Exception as error:
            self.crash = error

    def _deliver_all(self) -> Undelivered | None:
        """Goes on until nothing more can be delivered now, and returns why.

        It begins with the oldest each time, so that the order is kept after an outage that looked like refusals.
        """
        unsubscribed: dict[str, Undelivered] = {}  # by rule
        refusal: tuple[int, Undelivered] | None = None  # of the oldest, once the others may pass it
        while not self._stopping.is_set():
            if self._resending.is_set():
                self._resending.clear()
                self.store.release(self.channel)
            parked = self.store.next_parked(
                self.channel, self._recipient, by_turn=bool(refusal), except_rules=unsubscribed
            )
            if parked is None:
                break
            number, alert = parked
            if refusal and refusal[0] == number:
                return refusal[1]
            if (error := self._send(alert)) is None:
                self.store.delivered(number, self._recipient, self._recipients)
                self.delivered += 1
            elif isinstance(error, ReceiverAway):
                self.store.hold(number)
            elif isinstance(error, NoSubscriber):
                unsubscribed[alert.rule] = error
            elif isinstance(error, Refused) and self.store.refused(number) >= REFUSALS_PER_ROUND and not refusal:
                refusal = number, error
            else:
                return error
        return next(iter(unsubscribed.values()), None)

    def _send(self, alert: Alert) -> Undelivered | None:
        try:
            self.sender.send(alert)
        except Exception as error:
            self.failures += not isinstance(error, ReceiverAway)
            # Only the text of Undelivered is sure to hold no secret. Any other error is a bug in this channel alone.
            return error if isinstance(error, Undelivered) else Refused(type(error).__name__)
        return None

    def _report(self, error: Undelivered | None) -> None:
        fault, who = "" if error is None else str(error) or "it gave no reason", self.description
        if fault and fault != self.fault:
            log.warning("%s failed (%s); its alerts are kept, and will be tried again", who, fault)
        elif self.fault and not fault and not self._stopping.is_set():
            log.warning("%s works again", who)
        self.fault = fault

    @property
    def description(self) -> str:
        if len(self._recipients) > 1:
            return f"recipient {self._recipients.index(self._recipient) + 1} of channel {self.channel}"
        return f"channel {self.channel}" if self.channel else "the alerts topic"
