"""Label files: who did what, and when."""

from dataclasses import dataclass

OTHER = "other"


@dataclass(frozen=True, slots=True)
class Label:
    start_s: float
    end_s: float
    action: str
    facing_deg: float | None = None
