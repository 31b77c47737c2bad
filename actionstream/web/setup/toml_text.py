"""Sets and removes values in TOML text. It rewrites only their own lines, so comments stay beside what they are about.

tomlkit writes the values. Its documents are not used: they tie a comment to the table above it, which loses or
misplaces the comments on the next table.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import tomlkit

from schemas.errors import UserError

type Keys = tuple[str, ...]
type Change = tuple[Keys, Any]
"""Where, and the new value. None removes it."""

TABLE_DEPTHS = (2, 4)  # [rules.NAME] and [zones.NAME.cameras.NAME] get a header, and what lies deeper does not

_STRING = r""""{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*\'"""
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|.", re.DOTALL)


class _Statement(NamedTuple):
    """A header, a key with its value, or a line with neither."""

    text: str
    table: Keys  # the header that it lies under, or is
    keys: Keys = ()  # in full
    equals_at: int = 0  # 0 if it has no value


def changed_text(text: str, changes: Iterable[Change]) -> str:
    """`text` is valid TOML."""
    for keys, value in changes:
        tables = tomllib.loads(text)
        if value == _at(tables, keys):
            continue
        _set(tables, keys, value)
        attempts = _attempts(list(_statements(text.rstrip("\n") + "\n")), keys, value, tables)
        if (changed := next((each for each in attempts if _means(each, tables)), None)) is None:
            raise UserError(f"the page cannot change {'.'.join(keys)} as the file has it written: edit the file itself")
        text = changed.lstrip("\n")
    return text


def _attempts(statements: list[_Statement], keys: Keys, value: Any, tables: dict[str, Any]) -> Iterator[str]:
    """Texts that may have the change, the neatest first."""
    lines = [each.text for each in statements]
    for at, each in enumerate(statements):
        whole = each.keys == keys and value is not None
        if each.equals_at and (whole or _within(keys[:-1], each.keys)):  # it is the value, or an inline table with it
            yield "".join([*lines[:at], _with_value(each, _at(tables, each.keys)), *lines[at + 1 :]])
    lines = ["" if _within(each.keys, keys) else each.text for each in statements]
    if value is None:
        yield re.sub(r"\n{3,}", "\n\n", "".join(lines))
        yield "".join(lines)
        return

    def after(prefix: Keys) -> Iterator[str]:
        for at, each in reversed(list(enumerate(statements))):
            if _within(each.keys, prefix) and _within(keys[:-1], each.table):
                yield "".join([*lines[: at + 1], _line(keys[len(each.table) :], value), *lines[at + 1 :]])
                return

    header = keys[: max(depth for depth in TABLE_DEPTHS if depth < len(keys))]
    for depth in range(len(keys) - 1, len(header) - 1, -1):
        yield from after(keys[:depth])
    new_table = f"[{_dotted(header)}]\n{_line(keys[len(header) :], value)}"
    yield f"{''.join(lines).rstrip()}\n\n{new_table}"
    for depth in range(len(header) - 1, 0, -1):
        yield from after(keys[:depth])


def _statements(text: str) -> Iterator[_Statement]:
    table: Keys = ()
    start = depth = equals_at = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "=" and not equals_at:
            equals_at = token.start() - start
        if token[0] == "\n" and not depth:
            line, start = text[start : token.end()], token.end()
            if equals_at:
                yield _Statement(line, table, table + _keys_of(line[:equals_at] + "= {}"), equals_at)
            else:
                keys = _keys_of(line)
                yield _Statement(line, table := keys or table, keys)
            equals_at = 0


def _keys_of(line: str) -> Keys:
    keys, tables = [], tomllib.loads(line)
    while isinstance(tables, dict) and tables:
        [(key, tables)] = tables.items()
        keys.append(key)
    return tuple(keys)


def _with_value(statement: _Statement, value: Any) -> str:
    """Comments from within the old value go behind the new one."""
    text, equals_at = statement.text, statement.equals_at
    comments = "".join(f"  {token}" for token in _TOKEN.findall(text[equals_at:]) if token.startswith("#"))
    return f"{text[:equals_at]}= {_item(value).as_string()}{comments}\n"


def _within(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def _at(tables: Any, keys: Keys) -> Any:
    for key in keys:
        tables = tables.get(key) if isinstance(tables, dict) else None
    return tables


def _set(tables: dict[str, Any], keys: Keys, value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(tables := tables.setdefault(key, {}), dict):
            raise UserError(f"{key} must be a table: correct that in the file first")
    if value is None:
        del tables[keys[-1]]
    else:
        tables[keys[-1]] = value


def _means(text: str, tables: dict[str, Any]) -> bool:
    try:
        return bool(_pruned(tomllib.loads(text)) == _pruned(tables))
    except tomllib.TOMLDecodeError:
        return False


def _pruned(value: Any) -> Any:
    """A table that has become empty may or may not be left in the text."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, each in value.items() if (kept := _pruned(each)) != {}}


def _item(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _item(each) for key, each in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    return tomlkit.item(value)


def _dotted(keys: Keys) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys)


def _line(keys: Keys, value: Any) -> str:
    return f"{_dotted(keys)} = {_item(value).as_string()}\n"
