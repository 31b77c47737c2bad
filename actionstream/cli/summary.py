"""The `summary` command."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

import actionstream
from schemas.errors import UserError

if TYPE_CHECKING:
    from streams.summary import DaySummary

app = typer.Typer()

_HEADINGS = {
    "zone": "Zone",
    "day": "Day",
    "present_s": "Present",
    "walking_s": "Walking",
    "sitting_s": "Sitting",
    "lying_s": "Lying",
    "on_floor_s": "On floor",
    "up_at_night": "Up at night",
    "falls": "Falls",
    "blind_s": "Could not see",
    "unknown_s": "No data",
    "areas_s": "Areas",
}


@app.command(epilog="Example: actionstream summary --zone bedroom --since yesterday --csv")
def summary(
    source: Annotated[
        str | None, typer.Argument(metavar="[INPUT]", help="A recording, session or video in place of the broker.")
    ] = None,
    zone: Annotated[str | None, typer.Option(help="Only this zone. * stands for any text.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="A date or a time. By default, 7 days.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="The last date, or a time.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose days, such as Europe/Paris. By default, this machine's.")
    ] = None,
    night: Annotated[str, typer.Option(metavar="HOURS", help="When getting up counts as up at night.")] = "22:00-06:00",
    as_csv: Annotated[bool, typer.Option("--csv", help="CSV, with times in seconds.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each zone and day.")] = False,
) -> None:
    """Print how each zone's days were spent: presence, postures, areas, times up at night and falls."""
    if as_csv and as_json:
        raise UserError("give --csv or --json, not both")
    days = actionstream.summary(source, zone=zone, since=since, until=until, timezone=timezone, night=night)
    if as_json:
        for day in days:
            print(json.dumps(day.as_dict()))
    elif as_csv:
        _print_csv(days)
    elif days:
        _print_table(days)
    if not days:
        print(f"Nothing is known of {zone or 'any zone'} in this time.", file=sys.stderr)


def _print_csv(days: list[DaySummary]) -> None:
    from schemas.tables import csv_text

    areas, names = sorted({area for day in days for area in day.areas_s}), [*_HEADINGS][:-1]
    rows: list[list[object]] = [[*names, "most_people", *(f"in_{area}_s" for area in areas)]]
    for fields in (day.as_dict() for day in days):
        rows.append([*map(fields.get, [*names, "most_people"]), *(fields["areas_s"].get(area, 0) for area in areas)])
    sys.stdout.write(csv_text(rows))


def _print_table(days: list[DaySummary]) -> None:
    rows = [list(_HEADINGS.values()), *([_cell(name, getattr(day, name)) for name in _HEADINGS] for day in days)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for zone, *middle, areas in rows:
        print("  ".join([zone.ljust(widths[0]), *map(str.rjust, middle, widths[1:-1], strict=True), areas]).rstrip())


def _cell(name: str, value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{area} {_cell(name, seconds)}" for area, seconds in sorted(value.items()))
    if isinstance(value, int | float) and name.endswith("_s"):
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
