"""One zone's state, and the events that its decisions become."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from models.join import Join
from models.method import Decision, State, Window
from models.state import pack, unpack
from schemas.errors import DamagedRecord
from schemas.records import Event

STATE_VERSION = 1


@dataclass(slots=True, eq=False)
class Zone:
    name: str
    model: str
    replayed: bool = False
    silent: bool = False
    join: Join = field(default_factory=Join)
    subject: State | None = None  # the method's memory, while somebody is in view
    seen_until_us: int = 0
    seen_by: list[str] = field(default_factory=list)
    open_event: Event | None = None
    latest: Window | None = None  # for the status alone, so not saved

    def event(self, decision: Decision, cameras: list[str]) -> Event:
        action, start_us, end_us, decided_us, confidence = decision
        confidence = round(float(confidence), 3)
        if end_us is not None and self.open_event:
            started, self.open_event = self.open_event, None
            return replace(started, phase="ended", end_us=int(end_us), decided_us=decided_us, confidence=confidence)
        content = f"{self.name}\0{action}\0{start_us}\0{decided_us}\0{self.model}\0{self.replayed}"
        self.open_event = Event(
            id=hashlib.sha256(content.encode()).hexdigest()[:24],
            phase="started",
            zone=self.name,
            action=action,
            start_us=int(start_us),
            end_us=None,
            detected_us=decided_us,
            decided_us=decided_us,
            confidence=confidence,
            cameras=cameras,
            model=self.model,
            replayed=self.replayed,
        )
        return self.open_event

    def save(self) -> bytes:
        plain = ("name", "model", "replayed", "silent", "subject", "seen_until_us", "seen_by")
        tree = {name: getattr(self, name) for name in plain}
        open_event = self.open_event and asdict(self.open_event)
        return pack([STATE_VERSION, tree, self.join.save(), open_event])

    @classmethod
    def restore(cls, data: bytes) -> Self:
        version, *parts = unpack(data)
        if version != STATE_VERSION:
            raise DamagedRecord(f"a zone was saved in format {version}, which needs a newer actionstream")
        tree, join, open_event = parts
        return cls(**tree, join=Join.restore(join), open_event=open_event and Event(**open_event))
