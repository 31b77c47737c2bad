"""Home Assistant's MQTT discovery: a device for a rules file and its rules, and a device for each zone."""

import json
import re
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import get_args

from schemas.records import Posture
from streams.alerts.alert import Severity
from streams.alerts.overview import Overview, ZoneState

Entity = dict[str, object]

_UPDATES = ["acknowledged", "resolved"]
_EVENT: Entity = {
    "event_types": [*get_args(Severity), *_UPDATES],
    "value_template": "{% set change = value_json.get('change') %}"
    f"{{{{ dict(value_json, event_type=change if change in {_UPDATES} else value_json.severity) | to_json }}}}",
}
_ZONE_SENSORS: dict[tuple[str, str], Entity] = {
    ("binary_sensor", "occupancy"): {"name": "Occupancy", "device_class": "occupancy"},
    ("binary_sensor", "on_floor"): {"name": "On the floor", "device_class": "safety"},
    ("binary_sensor", "can_see"): {"name": "Cameras can see", "entity_category": "diagnostic"},
    ("sensor", "people"): {"name": "People", "state_class": "measurement", "icon": "mdi:account-multiple"},
    ("sensor", "posture"): {"name": "Posture", "device_class": "enum", "options": [*get_args(Posture), "none"]},
}


def slug(name: str) -> str:
    """The name as one level of a topic. Names that differ stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain == name else f"{plain}-{zlib.crc32(name.encode()):08x}"


def node(root: str) -> str:
    return slug(root.replace("/", "_"))


def availability_topic(root: str) -> str:
    return f"{root}/availability"


def acknowledge_topic(root: str) -> str:
    return f"{root}/acknowledge"


def alert_topic(root: str, rule: str) -> str:
    return f"{root}/alerts/{slug(rule)}"


def config_topic(prefix: str, root: str, component: str, entity: str) -> str:
    return f"{prefix}/{component}/{node(root)}/{entity}/config"


def retained_filters(prefix: str, root: str) -> list[str]:
    """They cover every topic of `discovery` and `states`."""
    return [config_topic(prefix, root, "+", "+"), f"{root}/rules/+", f"{root}/zones/+"]


def states(root: str, rules: Sequence[str], overview: Overview) -> dict[str, str]:
    """The retained messages that the sensors show, by topic."""
    of_rules = {f"{root}/rules/{slug(rule)}": "ON" if rule in overview.active_rules else "OFF" for rule in rules}
    return of_rules | {f"{root}/zones/{slug(zone)}": _zone_json(state) for zone, state in overview.zones.items()}


@cache
def _zone_json(state: ZoneState) -> str:
    return json.dumps(state._asdict() | {"occupancy": state.people > 0})


def discovery(prefix: str, root: str, rules: Sequence[str], zones: Sequence[str]) -> dict[str, str]:
    """The retained messages that announce the entities, by topic."""
    device = {"identifiers": [node(root)], "name": root.replace("/", " ")}
    shared: Entity = {"availability_topic": availability_topic(root), "device": device}
    entities: dict[tuple[str, str], Entity] = {}
    for rule in rules:
        entities["event", slug(rule)] = shared | {"name": rule, "state_topic": alert_topic(root, rule)} | _EVENT
        sensor: Entity = {"name": rule, "state_topic": f"{root}/rules/{slug(rule)}", "device_class": "problem"}
        entities["binary_sensor", slug(rule)] = shared | sensor
    for zone in zones:
        entities |= _zone_entities(root, zone)
    origin = {"name": "actionstream", "sw_version": version("actionstream")}
    return {
        config_topic(prefix, root, component, name): json.dumps(
            {"unique_id": f"{node(root)}-{component}-{name}", "qos": 1, "origin": origin, **entity}
        )
        for (component, name), entity in entities.items()
    }


def _zone_entities(root: str, zone: str) -> dict[tuple[str, str], Entity]:
    own, topic = f"zone--{slug(zone)}", f"{root}/zones/{slug(zone)}"
    device = {"identifiers": [f"{node(root)}-{own}"], "name": zone, "via_device": node(root)}
    running = {"topic": availability_topic(root)}
    # While no camera can see, they are unavailable: never "clear".
    seeing = {"topic": topic, "value_template": "{{ 'online' if value_json.can_see else 'offline' }}"}
    entities: dict[tuple[str, str], Entity] = {
        ("button", f"{own}--acknowledge"): {
            "name": "Acknowledge alerts",
            "command_topic": acknowledge_topic(root),
            "payload_press": json.dumps({"zone": zone, "by": "Home Assistant"}),
            "availability": [running],
            "device": device,
        }
    }
    for (component, field), sensor in _ZONE_SENSORS.items():
        value = f"'ON' if value_json.{field} else 'OFF'" if component == "binary_sensor" else f"value_json.{field}"
        entities[component, f"{own}--{field}"] = sensor | {
            "state_topic": topic,
            "value_template": f"{{{{ {value}{" or 'none'" * (field == 'posture')} }}}}",
            "availability": [running] if field == "can_see" else [running, seeing],
            "availability_mode": "all",
            "device": device,
        }
    return entities
