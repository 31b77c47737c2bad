"""What raises an alert. There is a class for each kind of rule, and an object for each rule in each zone."""

from streams.alerts.triggers.actions import ActionTrigger
from streams.alerts.triggers.base import Trigger
from streams.alerts.triggers.crossings import CrossingTrigger
from streams.alerts.triggers.outages import OfflineTrigger
from streams.alerts.triggers.stillness import StillnessTrigger
from streams.alerts.triggers.subject_states import FallenTrigger, OnFloorTrigger, PostureTrigger
from streams.alerts.triggers.zone_states import AwayTrigger, BlindTrigger, PeopleTrigger

TRIGGERS: dict[str, type[Trigger]] = {
    "action": ActionTrigger,
    "count": ActionTrigger,
    "sequence": ActionTrigger,
    "still": StillnessTrigger,
    "offline": OfflineTrigger,
    "blind": BlindTrigger,
    "on_floor": OnFloorTrigger,
    "fallen": FallenTrigger,
    "posture": PostureTrigger,
    "area": PostureTrigger,
    "enters": CrossingTrigger,
    "leaves": CrossingTrigger,
    "away": AwayTrigger,
    "people_above": PeopleTrigger,
    "people_below": PeopleTrigger,
}
"""By the rule's kind."""
