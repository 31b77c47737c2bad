"""A site's status in words."""

from collections.abc import Iterator
from datetime import datetime

from actionstream.service.status import Facts, SiteStatus
from actionstream.service.wording import counted, size_text

_BROKERS = {"memory": "in memory", "apache": "Apache Kafka in the data folder", "yours": "your own"}
_CAMERA_STATES = {
    "person": "sees somebody",
    "empty": "sees nobody",
    "abstaining": "cannot tell what it sees just now",
    "finished": "has finished",
}


def status_lines(status: SiteStatus) -> Iterator[str]:
    count = len(status.problems)
    yield "All is well." if not count else "1 thing is wrong:" if count == 1 else f"{count} things are wrong:"
    yield from (f"  {problem}" for problem in status.problems)
    sections = {
        "Site": list(_site(status)),
        "Processes": [_row(each["name"], _process(each), each) for each in status.processes],
        "Zones": [line for zone in status.zones for line in _zone(zone)],
        "Models": [_row(each["id"], _model(each), each) for each in status.models],
        "Channels": [_row(each["name"], _channel(each), each) for each in status.channels],
    }
    if status.running and not status.zones and status.broker:
        sections["Zones"] = ["  None yet: add a camera on the page, or to the site file"]
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *lines)


def _row(name: str, text: str, facts: Facts | None = None, indent: int = 2) -> str:
    problem = f"WRONG: {facts['problem']}" if facts and facts["problem"] else ""
    return f"{' ' * indent}{name:<{18 - indent}}  {'; '.join(filter(None, (problem, text)))}"


def _site(status: SiteStatus) -> Iterator[str]:
    if status.started:
        yield _row("started", f"{datetime.fromisoformat(status.started).astimezone():%Y-%m-%d %H:%M:%S}")
    if status.page:
        yield _row("page", status.page)
    if site := status.site:
        yield _row("site file", site["path"], site)
    for rules in status.rules:
        yield _row("rules", f"{rules['path']}; {counted(rules['open_alerts'], 'open alert')}", rules)
    if broker := status.broker:
        yield _row("broker", f"{broker['address']}, {_BROKERS[broker['kind']]}", broker)
    if lag := status.lag:
        yield _row("lag", f"{lag['seconds']:.1f} s; {counted(lag['records'], 'record')} unread", lag)
    if disk := status.disk:
        used, free = size_text(disk["used_bytes"]), size_text(disk["free_bytes"])
        yield _row("disk", f"{used} in {disk['folder']}; {free} free", disk)


def _process(process: Facts) -> str:
    facts = ["" if process["problem"] else "running", process["pid"] and f"pid {process['pid']}"]
    facts.append(process["memory_bytes"] and size_text(process["memory_bytes"]))
    if process["restarts"]:
        facts.append(f"{counted(process['restarts'], 'restart')}, the last because {process['last_end']}")
    return ", ".join(filter(None, facts))


def _zone(zone: Facts) -> Iterator[str]:
    people = "; ".join(map(_person, zone["people"])) or ("nobody is there" if zone["can_see"] else "")
    yield _row(zone["name"], "; ".join(filter(None, (people, zone["model"] and f"model {zone['model']}"))), zone)
    for camera in zone["cameras"]:
        facts = [None if camera["problem"] else _CAMERA_STATES.get(camera["state"], camera["state"])]
        if camera["azimuth_deg"] is not None:
            facts.append(f"bearing {camera['azimuth_deg'] % 360:.0f}°{' (estimated)' * camera['azimuth_estimated']}")
        facts.append(camera["late"] and counted(camera["late"], "late record"))
        facts.append(camera["dropped"] and f"{camera['dropped']} dropped")
        yield _row(camera["name"], ", ".join(filter(None, facts)), camera, indent=4)


def _person(person: Facts) -> str:
    words = [f"subject {person['subject']}", "is" if person["in_view"] else "is out of view, and was"]
    words += [person["posture"] or "there", "on the floor" * person["on_floor"]]
    words += [person["areas"] and f"in {', '.join(person['areas'])}", person["action"] and f"({person['action']})"]
    return " ".join(filter(None, words))


def _model(model: Facts) -> str:
    zones = [*model["zones"], *["every zone without its own"] * model["default"]]
    facts = f"{model['method']}, {counted(len(model['actions']), 'action')}"
    return f"{facts}; runs in {', '.join(zones)}" if zones else facts


def _channel(channel: Facts) -> str:
    return f"{channel['kind']}, {channel['delivered']} delivered, {channel['parked']} waiting"
