"""Writes an alert process's changes and health to their topics."""

import logging
import time
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from producers.kafka import make_producer
from schemas.settings import Settings
from streams.alerts.alert import Alert
from streams.alerts.channels import TIMEOUT_S, Undelivered
from streams.alerts.health import AlertsHealth

log = logging.getLogger(__name__)

FEED = ""
"""The name under which changes are parked for the alerts topic. No channel can have it."""
POLL_S = 0.05
FORBIDDEN_S = 60.0  # before a topic that the ACLs refuse is tried again
LAST_REPORT_S = 1.0


class FeedWriter:
    """The ACLs of a 0.1 site refuse both topics. Its channels go on without them."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer = self._new_producer()
        self._forbidden_until_s: dict[str, float] = {}  # by topic

    def _new_producer(self) -> Producer:
        # One change is under way at a time, so the order needs no producer id, which a new broker would not know.
        config = {"enable.idempotence": False, "linger.ms": 0, "message.timeout.ms": round(TIMEOUT_S * 1000)}
        return make_producer(self._settings, config)

    def reconnect(self) -> None:
        """A producer can go on for ever with what it knew of a broker that is gone."""
        self._producer = self._new_producer()

    def send(self, alert: Alert) -> None:
        topic, producer = self._settings.topics.alerts, self._producer
        if self._is_forbidden(topic):
            return
        errors: list[KafkaError | None] = []
        try:
            producer.produce(
                topic, alert.model_dump_json(), alert.zone, on_delivery=lambda error, _: errors.append(error)
            )
            while not errors and producer is self._producer:
                producer.poll(POLL_S)
        except KafkaException as refusal:
            errors.append(refusal.args[0])
        if not errors:
            producer.purge()
            raise Undelivered("the broker was replaced")
        if (error := errors[0]) and not self._note_if_forbidden(topic, error):
            self.reconnect()
            raise Undelivered(error.str())

    def report(self, health: AlertsHealth) -> None:
        """It does not wait, except a moment for the last. The next report makes up for one that is lost."""
        topic, producer = self._settings.topics.alerts_status, self._producer

        def on_delivery(error: KafkaError | None, _: Message | None = None) -> None:
            self._note_if_forbidden(topic, error)

        if not self._is_forbidden(topic):
            try:
                producer.produce(topic, health.model_dump_json(), health.source, on_delivery=on_delivery)
            except KafkaException as refusal:
                on_delivery(refusal.args[0])
        with suppress(KafkaException):
            producer.poll(0) if health.running else producer.flush(LAST_REPORT_S)

    def _is_forbidden(self, topic: str) -> bool:
        return time.monotonic() < self._forbidden_until_s.get(topic, 0)

    def _note_if_forbidden(self, topic: str, error: KafkaError | None) -> bool:
        if error is None or error.code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return False
        if topic not in self._forbidden_until_s:
            log.warning("the broker's ACLs do not let this user write to %s, so the page goes without it", topic)
        self._forbidden_until_s[topic] = time.monotonic() + FORBIDDEN_S
        return True
