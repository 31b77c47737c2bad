"""`open_alerts` and `acknowledge`."""

from actionstream.api.arguments import Names, names_of
from actionstream.api.following import settings_for
from schemas.errors import UserError
from streams.alerts import feed
from streams.alerts.acknowledging import acknowledge_alerts
from streams.alerts.alert import AlertChange
from streams.alerts.overview import Answer

__all__ = ["AlertChange", "acknowledge", "open_alerts"]


def open_alerts(zone: str | None = None, rule: str | None = None, *, broker: str | None = None) -> list[AlertChange]:
    """The alerts that nobody has acknowledged, or whose cause goes on, the oldest first."""
    alerts = feed.open_alerts(settings_for(broker))
    chosen = set(Answer(zone=zone, rule=rule).alerts_among(alerts))
    return [each for each in alerts if each.alert_id in chosen]


def acknowledge(
    ids: Names | None = None,
    *,
    zone: str | None = None,
    rule: str | None = None,
    by: str = "",
    false_alarm: bool = False,
    broker: str | None = None,
) -> list[AlertChange]:
    """Stops the repeats and the escalation of these alerts, or of all that wait in a `zone` or of a `rule`.

    It returns them as they are afterwards. If no alert process has confirmed within 5 s, `acknowledged_by` is still
    None, and it takes effect when that process next runs.
    """
    named = names_of(ids) or []
    if bool(named) == bool(zone or rule):
        raise UserError("give the ids of alerts, or else a zone or a rule")
    return acknowledge_alerts(settings_for(broker), named, zone, rule, by, false_alarm)
