"""What a release stored must open in every later one, and in another implementation of Avro."""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import avro.datafile
import avro.io
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.engine import Engine
from schemas.codec import CHECKPOINT, FEATURES, decode_entry
from schemas.errors import DamagedRecord, NewerFormat
from schemas.evolution import default_filler, header_of, released_schemas
from schemas.model_file import read_model
from schemas.recording import Recording
from streams.worker.partition import Partition
from tests import independent_avro
from tests.make_samples import CODECS, fields_of, plain
from tests.releases import from_later_release

ROOT = Path(__file__).parents[2]
FOLDERS = sorted((ROOT / "tests/samples").iterdir(), key=lambda folder: list(map(int, re.findall(r"\d+", folder.name))))
LATEST = FOLDERS[-1]
every_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
every_schema = pytest.mark.parametrize("name", sorted(independent_avro.SCHEMAS))
SAMPLES = [(folder, path.stem) for folder in FOLDERS for path in sorted(folder.glob("*.bin"))]
every_sample = pytest.mark.parametrize(("folder", "name"), SAMPLES, ids=lambda each: getattr(each, "name", each))


def expected(folder, name):
    return json.loads((folder / "expected.json").read_text())[name]


def in_todays_form(fields):
    """In 0.1, a features record held its one person's fields itself, and no bearing was estimated."""
    if "silent" in fields:
        cameras = [{"azimuth_estimated": False} | each for each in fields["cameras"]]
        return fields | {"cameras": cameras, "subjects": [{"tracks": {}} | each for each in fields.get("subjects", [])]}
    if "frames" not in fields:
        return fields
    own = {name: fields.pop(name) for name in ("frame_count", "frames", "features")}
    no_joints = b"" if isinstance(own["frames"], bytes) else plain(b"")
    track = {"id": 0, "since_us": fields["person_since_us"], "joints": no_joints, "areas": [], "resting": False} | own
    return fields | {"tracks": [track] if fields["state"] == "person" else [], "interrupted": False}


@every_sample
def test_a_stored_record_reads_as_it_was_written(folder, name):
    record = CODECS[name].decode((folder / f"{name}.bin").read_bytes())

    assert fields_of(name, record).items() >= in_todays_form(expected(folder, name)).items()


@every_schema
def test_apache_avro_reads_what_we_write(name):
    record = CODECS[name].decode((LATEST / f"{name}.bin").read_bytes())

    found, fields = independent_avro.decode(CODECS[name].encode(record))

    assert (found, plain(fields)) == (name, fields_of(name, record))


@every_schema
def test_every_field_is_documented(name):
    assert all(field.doc for field in independent_avro.SCHEMAS[name].fields)


@every_schema
def test_every_form_of_a_schema_is_kept_and_has_a_sample(name):
    """After changing a schema, keep its old form in schemas/avro/released/, and run tests/make_samples.py."""
    sampled = {(folder / f"{name}.bin").read_bytes()[:10] for folder, each in SAMPLES if each == name}

    assert sampled == {header_of(schema) for schema in (*released_schemas(name), CODECS[name].schema)}


@every_sample
def test_apache_avro_resolves_a_released_record_to_the_present_schema(folder, name):
    """It refuses a new field that has no default."""
    message, present = (folder / f"{name}.bin").read_bytes(), independent_avro.SCHEMAS[name]
    (writer,) = (each for each in (*released_schemas(name), CODECS[name].schema) if header_of(each) == message[:10])

    reader = avro.io.DatumReader(avro.schema.parse(json.dumps(writer)), present)

    assert reader.read(avro.io.BinaryDecoder(BytesIO(message[10:]))).keys() == present.fields_dict.keys()


def test_defaults_are_filled_in_at_every_depth_and_required():
    writer = CODECS["status"].schema
    reader = json.loads(json.dumps(writer))
    (camera,) = (field["type"]["items"] for field in reader["fields"] if field["name"] == "cameras")
    reader["fields"].append({"name": "people", "type": "int", "default": 1})
    camera["fields"].append({"name": "areas", "type": {"type": "array", "items": "string"}, "default": []})

    filled = default_filler(writer, reader)(expected(LATEST, "status"))

    assert (filled["people"], [each["areas"] for each in filled["cameras"]]) == (1, [[], []])
    assert filled["cameras"][0]["areas"] is not filled["cameras"][1]["areas"]
    del camera["fields"][-1]["default"]
    with pytest.raises(ValueError, match="CameraStatus need a default: areas"):
        default_filler(writer, reader)


@every_schema
def test_a_later_release_s_record_is_told_from_a_damaged_one(name):
    codec, other = CODECS[name], "event" if name != "event" else "status"

    with pytest.raises(NewerFormat, match="later release"):
        codec.decode(from_later_release(codec, codec.decode((LATEST / f"{name}.bin").read_bytes())))
    with pytest.raises(DamagedRecord, match=f"not a {name} record"):
        codec.decode((LATEST / f"{other}.bin").read_bytes())


@every_release
def test_a_stored_recording_and_model_give_the_events_that_their_release_gave(folder):
    recording = Recording(folder / "recording.avro")

    events = Engine(read_model(folder / "model.bin")).process(recording)

    stored = json.loads((folder / "events.json").read_text())
    assert [{name: getattr(event, name) for name in stored[0]} for event in events] == stored
    assert list(recording.models) == [read_model(folder / "model.bin").id] == [stored[0]["model"]]


@every_release
def test_apache_avro_reads_a_recording_as_we_do(folder):
    with avro.datafile.DataFileReader((folder / "recording.avro").open("rb"), avro.io.DatumReader()) as reader:
        model, *entries = reader

    assert model["data"] == (folder / "model.bin").read_bytes()
    assert list(map(in_todays_form, entries)) == [asdict(entry) for entry in Recording(folder / "recording.avro")]


@every_release
def test_a_stored_checkpoint_carries_on_with_its_stored_model(folder):
    model, entries = read_model(folder / "model.bin"), list(Recording(folder / "recording.avro"))
    models = SimpleNamespace(get=lambda _: model, require=lambda _: asyncio.sleep(0))
    partition = Partition(0, models, model.id)

    asyncio.run(partition.restore(CHECKPOINT.decode((folder / "checkpoint.bin").read_bytes()).data))

    started, *rest = Engine(model).process(entries)
    assert fields_of("event", started) == {"subject": 1, "areas": []} | expected(folder, "event")
    assert partition.process(entries[partition.next_offset :], len(entries)) == rest != []


@every_release
def test_the_manual_s_decoder_works(folder):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/formats.md").read_text(), re.DOTALL)
    exec(code, names := {})
    event = (folder / "event.bin").read_bytes()

    assert names["decode_event"](event)["id"] == expected(folder, "event")["id"]
    for name in (name for each, name in SAMPLES if each == folder):
        assert plain(names["decode"]((folder / f"{name}.bin").read_bytes())) == expected(folder, name)
    with pytest.raises(ValueError, match="upgrade"):
        names["decode_event"](from_later_release(CODECS["event"], CODECS["event"].decode(event)))


@settings(max_examples=500)
@given(st.data())
def test_a_damaged_record_is_refused_or_keeps_its_silhouettes(data):
    whole = (LATEST / "features.bin").read_bytes()
    at = data.draw(st.integers(0, 90) | st.integers(0, len(whole)) | st.integers(len(whole) - 10, len(whole)))
    damaged = whole[:at] + data.draw(st.binary(max_size=12)) + whole[at + data.draw(st.integers(0, 12)) :]

    with suppress(DamagedRecord, NewerFormat):
        entry = decode_entry(damaged, 1)
        assert entry.track().frames == FEATURES.decode(whole).track().frames
        assert FEATURES.decode(FEATURES.encode(entry)) == entry  # as a checkpoint does
