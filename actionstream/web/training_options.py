"""A method's options, as Teach lists them and checks them before a training starts."""

import re
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError

from models.registry import method_named
from schemas.errors import UserError

_BOUNDS = {"exclusiveMinimum": "above", "minimum": "from", "exclusiveMaximum": "and below", "maximum": "up to"}
_TYPES = {"number": "a number", "integer": "a whole number", "boolean": "true or false"}


def describe_options(method: str) -> list[dict[str, Any]]:
    """Empty for a plug-in that checks its options in a way of its own."""
    if not isinstance(options := method_named(method).parse_options({}), BaseModel):
        return []
    return [
        {"name": name, "default": each.get("default"), "meaning": each.get("description", ""), "values": _values(each)}
        for name, each in options.model_json_schema()["properties"].items()
    ]


def check_options(method: str, typed: dict[str, str]) -> dict[str, str]:
    """The options as `train` takes them."""
    options = {name.lower(): re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", value) for name, value in typed.items()}
    known = {each["name"]: each["values"] for each in describe_options(method)}
    for name in sorted(options.keys() - known.keys()) if known else ():
        close = get_close_matches(name, known, 1)
        advice = f"Did you mean `{close[0]}`?" if close else f"Its options are {', '.join(known)}."
        raise UserError(f"the {method} method has no option `{name}`. {advice}")
    try:
        method_named(method).parse_options(options)
    except UserError as error:
        faults = error.__context__.errors() if isinstance(error.__context__, ValidationError) else []
        for name in (str(fault["loc"][0]) for fault in faults if fault["loc"]):
            if known.get(name) and name in options:
                raise UserError(f"`{name}` must be {known[name]}, not `{options[name]}`") from None
        raise UserError(str(error).removeprefix("--option: ")) from None
    return options


def _values(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return " or ".join(map(str, schema["enum"]))
    bounds = [f"{words} {schema[key]:g}" for key, words in _BOUNDS.items() if key in schema]
    return " ".join([_TYPES[schema["type"]], *bounds]) if schema.get("type") in _TYPES else ""
