"""The alert rules."""

from actionstream.service.jobs import AlertsJob
from actionstream.service.link import Link
from schemas.settings import load_settings
from streams.alerts import service
from streams.alerts.rules import read_rules


def main(link: Link, job: AlertsJob) -> None:
    settings, rules = load_settings(), read_rules(job.rules)
    link.state = lambda: {"problem": None}
    service.serve(settings, rules, job.rules, state=job.state, include_replays=False)
