"""MQTT at QoS 1, with availability, a last will, acknowledgements and Home Assistant discovery."""

import logging
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions
from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator, model_validator

from schemas.errors import UserError
from schemas.site import Name, Table
from schemas.text import explain
from schemas.tls import client_context
from streams.alerts import home_assistant
from streams.alerts.alert import Alert, ShortText
from streams.alerts.channels import TIMEOUT_S, BaseChannel, NoSubscriber, ReceiverAway, Refused, Secret, Undelivered
from streams.alerts.names import listed, matches
from streams.alerts.overview import Answer, Listener, Overview

log = logging.getLogger(__name__)

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_S = 15
NO_SUBSCRIBERS = 0x10  # a reason code of PUBACK, which counts as success
SUBSCRIBING_S = 2.0  # that Home Assistant gets after its birth message, to subscribe to what discovery names
UNSURE_S = 600.0  # after a connection is made, Home Assistant may be back unheard, or may still be starting
MAX_ANSWER_BYTES = 4096
Topic = Annotated[str, Field(pattern=r"^[^#+$/][^#+]*$")]


class Channel(BaseChannel):
    mqtt: Secret
    username: Secret | None = None
    password: Secret | None = None
    ca_file: Path | None = None
    topic: Topic | None = None
    home_assistant: bool = True
    discovery_prefix: Topic = "homeassistant"
    zones: Annotated[list[Name], BeforeValidator(listed)] | None = None

    _connection: Connection | None = None
    _listener: Listener | None = None
    _overview: Overview = Overview({}, frozenset())

    @field_validator("mqtt")
    @classmethod
    def _is_url(cls, url: SecretStr) -> SecretStr:
        with suppress(ValueError):
            parts = urlsplit(url.get_secret_value())
            if parts.scheme in PORTS and parts.hostname and parts.port != 0 and parts.path in ("", "/"):
                return url
        raise ValueError("expected an address such as mqtt://host:1883 or mqtts://host")

    def attach(self, listener: Listener) -> None:
        self._listener = listener

    def show_overview(self, overview: Overview) -> None:
        shown = {zone: state for zone, state in overview.zones.items() if matches(self.zones, zone)}
        self._overview = overview._replace(zones=shown)
        if isinstance(self._connection, ServiceConnection):
            self._connection.show(self._overview)

    def open(self, name: str, rules: Sequence[str]) -> None:
        self._connection = ServiceConnection(self, self._root(name), rules, self._overview, self._listener)
        self._connection.start()

    def open_for_test(self, name: str, rules: Sequence[str]) -> None:
        self._connection = Connection(self, self._root(name))
        self._connection.start()
        self._connection.connected.wait(TIMEOUT_S / 2)

    def connection_fault(self) -> str | None:
        return self._connection.fault if self._connection and not self._connection.connected.is_set() else None

    def send(self, alert: Alert) -> None:
        assert self._connection
        self._connection.send(alert)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _root(self, name: str) -> str:
        return self.topic or f"actionstream/{home_assistant.slug(name)}"


class _AnswerJson(Table):
    id: ShortText | None = None
    zone: ShortText | None = None
    rule: ShortText | None = None
    by: ShortText = "MQTT"
    false_alarm: bool = False

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.id or self.zone or self.rule):
            raise ValueError("it needs an id, a zone or a rule")
        return self


def parse_answer(payload: bytes) -> Answer:
    """An alert's id, `all`, or JSON. Raises ValueError with the cause."""
    if len(payload) > MAX_ANSWER_BYTES:
        raise ValueError(f"it is longer than {MAX_ANSWER_BYTES} bytes")
    text = payload.decode("utf-8-sig", "replace").strip()
    plain = {"zone": "*"} if text.lower() == "all" else {"id": text.strip('"')}
    try:
        parsed = _AnswerJson.model_validate_json(text) if text.startswith("{") else _AnswerJson.model_validate(plain)
    except ValidationError as error:
        raise ValueError(explain(error, [_AnswerJson])) from None
    return Answer(**parsed.model_dump())


class Connection:
    """Paho's thread keeps it up. Version 5 of MQTT, because version 3 acknowledges even what a broker forbids."""

    def __init__(self, settings: Channel, root: str) -> None:
        self.root, self.url = root, urlsplit(settings.mqtt.get_secret_value())
        self.fault = "no connection"
        self.connected = threading.Event()
        self.reasons: dict[int, ReasonCode] = {}  # other than plain success, by message id, since the last alert
        self.client = client = paho.Client(CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
        username = settings.username.get_secret_value() if settings.username else unquote(self.url.username or "")
        password = settings.password.get_secret_value() if settings.password else unquote(self.url.password or "")
        if username:
            client.username_pw_set(username, password or None)
        if self.url.scheme == "mqtts":
            try:
                client.tls_set_context(client_context(settings.ca_file))
            except OSError as error:
                raise UserError(f"{settings.ca_file}: not a readable file of certificates") from error
        client.reconnect_delay_set(max_delay=int(TIMEOUT_S))
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail, client.on_publish = self._on_connect_fail, self._on_publish

    def start(self) -> None:
        self.client.connect_async(str(self.url.hostname), self.url.port or PORTS[self.url.scheme], KEEPALIVE_S)
        self.client.loop_start()

    def _on_connect(self, _client: paho.Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        self.fault = f"the broker refused the connection: {reason}" if reason.is_failure else "no connection"
        if not reason.is_failure:
            self._begin()

    def _begin(self) -> None:
        self.connected.set()

    def _on_connect_fail(self, *_: Any) -> None:
        self.fault = type(sys.exception()).__name__  # paho calls this while it handles the error

    def _on_disconnect(self, *_: Any) -> None:
        self.connected.clear()

    def _on_publish(self, _client: paho.Client, _data: Any, mid: int, reason: ReasonCode, _properties: Any) -> None:
        if reason.value:
            self.reasons[mid] = reason

    def send(self, alert: Alert) -> None:
        if not self.connected.wait(1):
            raise Undelivered(self.fault)
        self.reasons.clear()
        topic = home_assistant.alert_topic(self.root, alert.rule)
        sent = self.client.publish(topic, alert.model_dump_json(), qos=1)
        if not self._acknowledged(sent, TIMEOUT_S):
            raise Undelivered("the broker did not answer")
        if (reason := self.reasons.get(sent.mid)) is not None:
            if reason.value == NO_SUBSCRIBERS:
                raise NoSubscriber(f"nobody subscribes to {topic}")
            raise Refused(f"the broker refused the message: {reason}")

    @staticmethod
    def _acknowledged(sent: paho.MQTTMessageInfo, timeout_s: float) -> bool:
        try:
            sent.wait_for_publish(timeout_s)
            return sent.is_published()
        except RuntimeError, ValueError:  # paho's way to say that the connection is gone
            return False

    def close(self) -> None:
        self.client.disconnect()


class ServiceConnection(Connection):
    """It also keeps the retained messages right, and listens for answers and for Home Assistant."""

    def __init__(
        self, settings: Channel, root: str, rules: Sequence[str], overview: Overview, listener: Listener | None
    ) -> None:
        super().__init__(settings, root)
        self.prefix, self.announces = settings.discovery_prefix, settings.home_assistant
        self.rules, self.listener = rules, listener
        self.availability = home_assistant.availability_topic(root)
        self.retained: dict[str, str] = {}  # replaced whole, since paho's thread reads it
        self._configs: tuple[list[str] | None, dict[str, str]] = (None, {})  # for these zones
        self._is_assistant_away = bool(listener and listener.had_held and self.announces)
        self._resending: threading.Timer | None = None
        self.show(overview)
        self.client.will_set(self.availability, "offline", qos=1, retain=True)
        self.client.on_message = self._on_message

    def show(self, overview: Overview) -> None:
        if not self.announces:
            return
        if self._configs[0] != (zones := list(overview.zones)):
            self._configs = zones, home_assistant.discovery(self.prefix, self.root, self.rules, zones)
        before, self.retained = self.retained, home_assistant.states(self.root, self.rules, overview) | self._configs[1]
        if self.connected.is_set():
            for topic, text in (dict.fromkeys(before, "") | self.retained).items():
                if text != before.get(topic):
                    self.client.publish(topic, text, qos=1, retain=True)

    def _begin(self) -> None:
        listened = [self.availability, home_assistant.acknowledge_topic(self.root), f"{self.prefix}/status"]
        topics = listened + home_assistant.retained_filters(self.prefix, self.root)
        self.client.subscribe([(topic, SubscribeOptions(qos=1, noLocal=True)) for topic in topics])
        super()._begin()  # first, so that no change of the overview is missed
        self._announce()
        if self._is_assistant_away:
            self._resend_after(UNSURE_S)
        if self.listener:
            self.listener.wake()

    def _announce(self) -> None:
        """Availability comes last, so that no sensor shows a state from before."""
        sent = None
        while sent is not self.retained:  # it may change meanwhile
            for topic, text in (sent := self.retained).items():
                self.client.publish(topic, text, qos=1, retain=True)
        self.client.publish(self.availability, "online", qos=1, retain=True)

    def _on_message(self, client: paho.Client, _data: Any, message: paho.MQTTMessage) -> None:
        if message.topic == self.availability:
            # The will of an earlier connection can come late, after a power cut for instance.
            if message.payload == b"offline" and self.connected.is_set():
                client.publish(self.availability, "online", qos=1, retain=True)
        elif message.topic == f"{self.prefix}/status":
            self._on_assistant(bytes(message.payload))
        elif message.topic == home_assistant.acknowledge_topic(self.root):
            # A retained one would answer every later alert, at each connection.
            if self.listener and message.payload and not message.retain:
                try:
                    self.listener.answer(parse_answer(bytes(message.payload)))
                except ValueError as error:
                    log.warning("ignored a message on %s: %s", message.topic, error)
        elif message.retain and message.topic not in self.retained:
            client.publish(message.topic, b"", qos=1, retain=True)  # its rule or its zone is gone

    def _on_assistant(self, state: bytes) -> None:
        if not self.announces or state not in (b"online", b"offline"):
            return
        if state == b"offline":
            self._cancel_resending()
            self._is_assistant_away = True
        else:
            self._announce()
            self._resend_after(SUBSCRIBING_S)

    def _resend_after(self, delay_s: float) -> None:
        self._cancel_resending()
        self._resending = threading.Timer(delay_s, self._resend)
        self._resending.daemon = True
        self._resending.start()

    def _cancel_resending(self) -> None:
        if self._resending:
            self._resending.cancel()

    def _resend(self) -> None:
        self._is_assistant_away = False
        if self.listener:
            self.listener.resend()

    def send(self, alert: Alert) -> None:
        was_away = self._is_assistant_away
        super().send(alert)
        if was_away:
            raise ReceiverAway("Home Assistant is away")

    def close(self) -> None:
        self._cancel_resending()
        self.connected.clear()
        self._acknowledged(self.client.publish(self.availability, "offline", qos=1, retain=True), 1)
        super().close()
