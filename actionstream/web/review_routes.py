"""The HTTP routes of past events, their marks, and alerts."""

import time
from asyncio import to_thread
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from aiohttp import web

from actionstream.web import forms
from actionstream.web.alerts import Alerts
from actionstream.web.export import csv_chunks
from actionstream.web.follower import TopicFollower
from actionstream.web.marks import Marks
from actionstream.web.silhouettes import views_of
from actionstream.web.store import EventStore, Selection
from actionstream.web.zones import Zones
from schemas.errors import UserError
from schemas.settings import Settings
from streams.alerts.feed import acknowledge


@dataclass
class ReviewRoutes:
    settings: Settings
    follower: TopicFollower
    zones: Zones
    store: EventStore
    marks: Marks
    alerts: Alerts

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/events", self.events),
            web.get("/api/summary", self.summary),
            web.get("/api/clip", self.clip),
            web.get("/api/events.csv", self.export),
            web.put("/api/mark", self.mark),
            web.delete("/api/mark", self.unmark),
            web.get("/api/alert", self.alert),
            web.post("/api/acknowledgement", self.acknowledge),
        ]

    def _described(self, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
        now_s, marks = time.monotonic(), self.marks.all()
        for event in events:
            event["under_way"] = event["end_us"] is None and self.zones.is_under_way(event["id"], now_s)
            event["marked_as"] = (mark := self.marks.of(event, marks)) and mark.action
        return events

    async def events(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.EventPage)
        before = None if asked.before_us is None else (asked.before_us, asked.before_number)
        events = await to_thread(lambda: self._described(self.store.events(_selection(asked), asked.limit + 1, before)))
        return web.json_response({"events": events[: asked.limit], "more": len(events) > asked.limit})

    async def summary(self, request: web.Request) -> web.Response:
        """`count` is of the events up to `last_number`, by default the latest, and `newer` of those after it."""
        wanted = _selection(await forms.parse(request, forms.Filters))

        def summary() -> dict[str, Any]:
            latest = self.store.last_number()
            last = latest if wanted.last_number is None else wanted.last_number
            count = self.store.count(replace(wanted, last_number=last))
            newer = self.store.count(replace(wanted, last_number=None), after_number=last)
            return {"count": count, "newer": newer, "last_number": last, **self.store.names()}

        return web.json_response(await to_thread(summary))

    async def clip(self, request: web.Request) -> web.Response:
        event, records = await to_thread(self.store.clip, (await forms.parse(request, forms.ById)).id)
        return web.json_response({"event": self._described([event])[0], "views": await to_thread(views_of, records)})

    async def export(self, request: web.Request) -> web.StreamResponse:
        chunks = csv_chunks(self.store, _selection(await forms.parse(request, forms.Filters)))
        response = web.StreamResponse(headers={"Content-Disposition": 'attachment; filename="events.csv"'})
        response.content_type, response.charset = "text/csv", "utf-8"
        await response.prepare(request)
        while chunk := await to_thread(next, chunks, b""):
            await response.write(chunk)
        return response

    async def mark(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.Verdict)
        mark = await to_thread(self.marks.add, asked.id, asked.action, self.follower.broker == "connected")
        return web.json_response({"marked_as": mark.action})

    async def unmark(self, request: web.Request) -> web.Response:
        await to_thread(self.marks.remove, (await forms.parse(request, forms.ById)).id)
        return web.json_response({"marked_as": None})

    async def alert(self, request: web.Request) -> web.Response:
        """The seconds around its cause, and the last event behind it if the store has that."""
        alert, records = await to_thread(self.alerts.clip, (await forms.parse(request, forms.ById)).id)
        event = None
        with suppress(UserError):
            if alert.events:
                row, own = await to_thread(self.store.clip, alert.events[-1])
                [event], records = self._described([row]), records or own
        return web.json_response({"event": event, "views": await to_thread(views_of, records)})

    async def acknowledge(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.Acknowledgement)
        self.follower.need_broker()
        await to_thread(acknowledge, self.settings, asked.ids, asked.by.strip() or "the page", asked.false_alarm)
        return web.json_response({})


def _selection(asked: forms.Filters) -> Selection:
    return Selection(**{name: getattr(asked, name) for name in forms.Filters.model_fields})
