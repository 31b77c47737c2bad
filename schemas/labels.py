"""Label files: who did what, and when."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from schemas.codec import MAX_NAME_LENGTH
from schemas.errors import UserError
from schemas.text import read_text

OTHER = "other"
COLUMNS = ("start_s", "end_s", "action", "facing_deg")

_SPELLINGS = {
    "start_s": r"(start|begin)(time)?(s|secs?|seconds)?",
    "end_s": r"(end|stop)(time)?(s|secs?|seconds)?",
    "action": r"action|label|activity",
    "facing_deg": r"facing(deg|degrees)?",
}
_NO_VALUE = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_COMMENT = re.compile(r"#(?![A-Z]+[!?/]|#+$)")  # but not a spreadsheet's #VALUE! or ####
_HEADER_WITHIN_LINES = 50


@dataclass(frozen=True, slots=True)
class Label:
    start_s: float
    end_s: float
    action: str
    facing_deg: float | None = None


def action_name(text: str) -> str:
    """The one spelling of an action, whatever its case and spacing. Raises ValueError if it cannot be a name."""
    name = " ".join(unicodedata.normalize("NFC", text).lower().split())
    if not name:
        raise ValueError("the action is missing")
    # A spreadsheet would take a name that starts with one of these signs for a formula.
    if name[0] in "=+-@" or len(name) > MAX_NAME_LENGTH or re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise ValueError(
            f"{name[:40]!r} cannot name an action: use up to {MAX_NAME_LENGTH} plain characters, the first not =+-@"
        )
    return name


def read_labels(path: Path) -> list[Label]:
    """In time order, without repeated rows."""
    lines = io.StringIO(read_text(path, "label file")).readlines()
    header_at, separator, columns = _find_header(path, lines)
    rows = csv.reader(lines[header_at + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    body = "".join(lines[header_at + 1 :])
    decimal_commas = separator != "," and re.search(r"\d,\d" if separator == ";" else r"\d,\d\d?\b", body)
    thousands_mark = "." if decimal_commas else ","
    labels = []
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _COMMENT.match(cells[0]) and _columns(cells) != columns:
                labels.append(_label(cells, columns, thousands_mark))
    except csv.Error as error:
        raise UserError(f"{path}: a quote is misplaced or left open by line {header_at + 1 + rows.line_num}") from error
    except ValueError as error:
        raise UserError(f"{path}, line {header_at + 1 + rows.line_num}: {error}") from None
    return sorted(dict.fromkeys(labels), key=lambda label: (label.start_s, label.end_s))


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    """Replaces the file in one step, so that an interruption loses nothing."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for label in labels:
        try:
            action = action_name(label.action)
        except ValueError as error:
            raise UserError(str(error)) from None
        writer.writerow([round(label.start_s, 6), round(label.end_s, 6), action, label.facing_deg])
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(text.getvalue(), encoding="utf-8")
    draft.replace(path)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str | None]]:
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in ",;\t| ":
            columns = _columns(
                next(csv.reader([line[:10_000].strip("\n")], delimiter=separator, skipinitialspace=True), [])
            )
            if all(name in columns for name in COLUMNS[:3]):
                if twice := [name for name in COLUMNS if columns.count(name) > 1]:
                    raise UserError(f"{path}, line {number + 1}: two columns give {twice[0]}; remove or rename one")
                return number, separator, columns
    raise UserError(f"{path} has no header line: it needs the columns start_s,end_s,action, and may have facing_deg")


def _columns(cells: list[str]) -> list[str | None]:
    """What each cell would mean in a header; None for a column of the user's own."""
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    return [next((name for name, form in _SPELLINGS.items() if re.fullmatch(form, word)), None) for word in words]


def _label(cells: list[str], columns: list[str | None], thousands_mark: str) -> Label:
    if any(cells[len(columns) :]):
        raise ValueError(f"it has more cells than the header's {len(columns)}; put a value with a comma in quotes")
    row = dict(zip(columns, cells, strict=False))
    start_s, end_s = (_seconds(name, row.get(name, ""), thousands_mark) for name in COLUMNS[:2])
    if end_s <= start_s:
        raise ValueError(f"end_s ({row['end_s']}) must be later than start_s ({row['start_s']})")
    facing = row.get("facing_deg", "").lower()
    facing_deg = None
    if facing not in _NO_VALUE:
        facing_deg = _number(re.sub(r"\s*(°|deg|degrees)$", "", facing), thousands_mark)
        if facing_deg is None:
            raise ValueError(f"facing_deg is {facing!r}: give a number of degrees, or leave it empty")
    return Label(start_s, end_s, action_name(row.get("action", "")), facing_deg)


def _seconds(name: str, text: str, thousands_mark: str) -> float:
    if clock := re.fullmatch(r"(?:(\d{1,5}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]?\d(?:[.,]\d+)?)", text):
        hours, minutes, rest = clock.groups("0")
        return round(int(hours) * 3600 + int(minutes) * 60 + float(rest.replace(",", ".")), 6)
    seconds = _number(re.sub(r"\s*(s|secs?|seconds)$", "", text.lower()), thousands_mark)
    if seconds is None or seconds < 0:
        raise ValueError(f"{name} is {text!r}: give the time from the start as seconds, m:ss or h:mm:ss")
    return seconds


def _number(text: str, thousands_mark: str) -> float | None:
    """With a decimal point or comma, and perhaps with its thousands set apart."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").removeprefix("'")
    if parts := re.fullmatch(rf"([1-9]\d{{0,2}})[{thousands_mark}](\d{{3}})", text):
        raise ValueError(f"{text!r} could be {parts[1]}.{parts[2]}0 or {parts[1]}{parts[2]}: write it as one of those")
    if grouped := re.fullmatch(r"([1-9]\d{0,2}(?:([,.])(?=.*(?!\2)[,.])|[\s'’])\d{3})([,.]\d+)?", text):
        text = re.sub(r"\D", "", grouped[1]) + (grouped[3] or "")
    if re.fullmatch(r"[+-]?(\d{1,9}([.,]\d*)?|[.,]\d+)(e-\d{1,3}|e\+?0*\d)?", text):
        return float(text.replace(",", "."))
    return None
