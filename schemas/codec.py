"""Avro single-object encoding: two marker bytes, the schema's fingerprint, the record."""

import json
import math
import zlib
from collections.abc import Callable
from importlib.resources import files
from io import BytesIO
from operator import itemgetter
from typing import Any, Generic, TypeVar

from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.schema import fingerprint, to_parsing_canonical_form

from schemas.errors import DamagedRecord, UserError
from schemas.records import (
    SECOND_US,
    WINDOW_US,
    CameraStatus,
    CheckpointPart,
    Control,
    DeadLetter,
    Entry,
    Event,
    Features,
    Status,
)

T = TypeVar("T")
Fields = dict[str, Any]

HEADER_BYTES = 10
MAX_ENTRY_BYTES = 65_536
MAX_NAME_LENGTH = 128
MAX_FRAMES = 64
MAX_GRACE_MS = 10_000
MAX_SPAN_US = 60 * SECOND_US
LAST_TIME_US = 7_258_118_400 * SECOND_US  # the year 2200


def _shallow(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__slots__}


def _builder(kind: type[T]) -> Callable[[Fields], T]:
    """Positional arguments are three times as quick as this many keywords."""
    in_order = itemgetter(*kind.__slots__)  # type: ignore[attr-defined]
    return lambda fields: kind(*in_order(fields))


class Codec(Generic[T]):
    """Turns one type of record into bytes and back."""

    def __init__(self, name: str, build: Callable[[Fields], T], fields: Callable[[T], Fields] = _shallow) -> None:
        self.name, self.build, self.fields = name, build, fields
        self.schema = json.loads((files("schemas") / "avro" / f"{name}.avsc").read_text(encoding="utf-8"))
        # The schemas have no logical types: Avro libraries disagree about their fingerprints.
        canonical = to_parsing_canonical_form(self.schema)
        self._parsed = parse_schema(json.loads(canonical))
        self.header = b"\xc3\x01" + bytes.fromhex(fingerprint(canonical, "CRC-64-AVRO"))

    def encode(self, record: T) -> bytes:
        out = BytesIO()
        out.write(self.header)
        schemaless_writer(out, self._parsed, self.fields(record))
        return out.getvalue()

    def decode(self, data: bytes) -> T:
        source = BytesIO(data)
        if source.read(HEADER_BYTES) != self.header:
            raise DamagedRecord(f"unknown schema: not a {self.name} record")
        try:
            fields: Any = schemaless_reader(source, self._parsed, None)
            record = self.build(fields)
        except (EOFError, ValueError, TypeError, IndexError, OverflowError, MemoryError, zlib.error) as error:
            raise DamagedRecord(f"damaged {self.name} record: {str(error) or 'it is cut short'}") from error
        if source.tell() != len(data):
            raise DamagedRecord(f"damaged {self.name} record: {len(data) - source.tell()} bytes follow its end")
        return record


def _status(fields: Fields) -> Status:
    typed: dict[str, Any] = fields | {"cameras": [CameraStatus(**camera) for camera in fields["cameras"]]}
    return Status(**typed)


def _status_fields(status: Status) -> dict[str, Any]:
    return _shallow(status) | {"cameras": [_shallow(camera) for camera in status.cameras]}


FEATURES = Codec("features", _builder(Features))
CONTROL = Codec("control", _builder(Control))
EVENT = Codec("event", _builder(Event))
STATUS: Codec[Status] = Codec("status", _status, _status_fields)
DEAD_LETTER = Codec("dead_letter", _builder(DeadLetter))
CHECKPOINT = Codec("checkpoint", _builder(CheckpointPart))


def checksum(frames: bytes, features: bytes) -> int:
    return zlib.crc32(features, zlib.crc32(frames))


def check_zone_name(zone: str) -> None:
    if not (0 < len(zone) <= MAX_NAME_LENGTH and zone.isprintable()):
        raise UserError(f"a zone's name needs 1 to {MAX_NAME_LENGTH} printable characters")


def check_features(record: Features) -> Features:
    """Avro accepts many damaged records, so their values are checked as well."""
    span_us = record.end_us - record.start_us
    if not (0 < len(record.zone) <= MAX_NAME_LENGTH and 0 < len(record.camera) <= MAX_NAME_LENGTH):
        fault = f"zone and camera names need 1 to {MAX_NAME_LENGTH} characters"
    elif not (0 <= record.person_since_us <= record.start_us < LAST_TIME_US and 0 <= record.sent_us < LAST_TIME_US):
        fault = "a time is out of range"
    elif record.start_us % WINDOW_US or span_us % WINDOW_US or not 0 < span_us <= MAX_SPAN_US:
        fault = "its span is not on the 250 ms grid"
    elif not 0 <= record.frame_count <= MAX_FRAMES or (record.state == "person" and span_us != WINDOW_US):
        fault = "its frames do not fit its span"
    elif not (0 < record.aspect < math.inf and math.isfinite(record.azimuth_deg or 0)):
        fault = "its aspect or bearing is not a usable number"
    elif not 0 <= record.grace_ms <= MAX_GRACE_MS:
        fault = "its grace period is out of range"
    elif record.checksum != checksum(record.frames, record.features):
        fault = "wrong checksum"
    else:
        return record
    raise DamagedRecord(f"damaged features record: {fault}")


def encode_entry(entry: Entry) -> bytes:
    return FEATURES.encode(entry) if isinstance(entry, Features) else CONTROL.encode(entry)


def decode_entry(data: bytes, appended_us: int) -> Entry:
    """Read a message of the features topic. A replayed one keeps the time when it was first appended."""
    if len(data) > MAX_ENTRY_BYTES:
        raise DamagedRecord(f"oversized record: {len(data)} bytes, and the limit is {MAX_ENTRY_BYTES}")
    entry = CONTROL.decode(data) if data.startswith(CONTROL.header) else check_features(FEATURES.decode(data))
    if not entry.replayed:
        entry.appended_us = appended_us
    if not 0 <= entry.appended_us < LAST_TIME_US or len(entry.zone) > MAX_NAME_LENGTH:
        raise DamagedRecord("damaged record: its append time or zone name is out of range")
    return entry
