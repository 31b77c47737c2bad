"""How an alert process and its channels are doing."""

from datetime import datetime

from pydantic import AwareDatetime, BaseModel

REPORT_S = 2.0
STALE_S = 15.0  # several reports, and some room for clocks that differ


class ChannelHealth(BaseModel):
    name: str
    kind: str
    problem: str | None = None  # why the last attempt failed. It holds no address and no secret
    parked: int = 0
    delivered: int = 0  # since the process started, as are the failures
    failures: int = 0


class AlertsHealth(BaseModel):
    source: str  # as in its alerts
    rules_file: str
    time: AwareDatetime
    running: bool = True
    problem: str | None = None
    open_alerts: int = 0
    channels: list[ChannelHealth] = []

    def is_stale(self, now: datetime) -> bool:
        return (now - self.time).total_seconds() > STALE_S

    def problems(self, now: datetime) -> list[str]:
        """Empty if all is well."""
        if not self.running or self.is_stale(now):
            return [f"the rules of {self.rules_file} have not run since {self.time.astimezone():%Y-%m-%d %H:%M:%S}"]
        failing = [
            f"channel {each.name} is failing ({each.problem}); alerts that wait: {each.parked}"
            for each in self.channels
            if each.problem
        ]
        return [self.problem, *failing] if self.problem else failing
