"""What a rules file would have sent. Nothing is sent or saved."""

from collections.abc import Iterable, Iterator

from producers.kafka import connect
from schemas.codec import STATUS
from schemas.errors import UserError
from schemas.records import Event, Presence, Status
from schemas.settings import Settings
from streams.alerts.alert import Alert
from streams.alerts.evaluator import RuleEvaluator, in_order, time_of
from streams.alerts.life import AlertLives
from streams.alerts.misspellings import Misspellings
from streams.alerts.rules import Rules
from streams.reading import unique_events, unique_presence
from streams.topics.decoding import decoded
from streams.topics.reader import Reader


def over_topics(settings: Settings, rules: Rules, include_replays: bool) -> list[Alert]:
    """The alerts that the topics' past would have raised."""
    topics, evaluator, misspellings = settings.topics, RuleEvaluator(rules, include_replays), Misspellings(rules)
    connect(settings, topics.events, topics.status)
    with Reader(settings, topics.events, from_start=True) as reader:
        events = list(unique_events(reader.backlog()))
    try:
        with Reader(settings, topics.presence, from_start=True) as reader:
            changes = list(unique_presence(reader.backlog()))
    except UserError:
        if not all(rule.is_of_first_release for rule in rules.rules.values()):
            raise
        changes = []  # the ACLs of a 0.1 site refuse the topic
    for record in in_order(changes, events):
        evaluator.on_record(record)
    evaluator.with_presence = False  # it has all been read
    with Reader(settings, topics.status, from_start=True) as reader:
        for status in decoded(STATUS, reader.backlog()):
            misspellings.check(status)
            evaluator.on_status(status)
    alerts = sorted(evaluator.take_alerts(), key=lambda alert: alert.time.timestamp())
    return [each.as_first_release() if rules.rules[each.rule].is_of_first_release else each for each in alerts]


def over_records(records: Iterable[Event | Presence | Status], rules: Rules) -> Iterator[Alert]:
    """Every message that the channels would get from a worker's records, if nobody acknowledged any."""
    evaluator, lives, misspellings = RuleEvaluator(rules, True), AlertLives(rules, ""), Misspellings(rules)
    now_us = 0
    for record in records:
        if isinstance(record, Status):
            misspellings.check(record)
        evaluator.on_record(record)
        now_us = max(now_us, time_of(record))
        for alert in evaluator.take_alerts():
            lives.raise_alert(alert, now_us)
        for ending in evaluator.take_endings():
            lives.end(ending, now_us)
        lives.tick(now_us)
        lives.changed.clear()
        yield from (notice.message for notice in lives.take_notices() if notice.channels)
