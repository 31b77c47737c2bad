"""The HTTP routes of the Overview, Live and Day views."""

import asyncio
import time
from asyncio import to_thread
from dataclasses import dataclass

from aiohttp import web

from actionstream.web import forms
from actionstream.web.alerts import Alerts
from actionstream.web.days import week_of
from actionstream.web.follower import TopicFollower
from actionstream.web.model_catalog import ModelCatalog
from actionstream.web.setup.site_file import SiteEditor
from actionstream.web.store import EventStore
from actionstream.web.zones import Zones
from schemas.running_site import read_report

WAIT_S = 1


@dataclass
class ViewRoutes:
    follower: TopicFollower
    zones: Zones
    store: EventStore
    alerts: Alerts
    catalog: ModelCatalog
    site: SiteEditor | None
    has_rules: bool

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/overview", self.overview),
            web.get("/api/live", self.live),
            web.get("/api/week", self.week),
            web.get("/api/actions", self.actions),
        ]

    async def overview(self, request: web.Request) -> web.Response:
        if (await forms.parse(request, forms.OverviewQuery)).wait:  # a hidden tab's timers can sleep for a minute
            await asyncio.sleep(WAIT_S)
        if self.site and (cameras := self.site.changed_cameras()) is not None:
            self.zones.plan(cameras, time.monotonic())
        follower, service = self.follower, read_report(self.store.path.parent) or {}
        self.zones.note_cameras(service.get("cameras", []))
        refused = (service.get("site") or {}).get("refused") or (self.site and self.site.problem)
        wrong_site = refused and f"the site file is wrong, so changes to it have no effect: {refused}"
        problems = (follower.problem, follower.newer.problem, follower.refusal, wrong_site)
        zones = self.zones.overview(time.monotonic())
        if service and service["broker"]["kind"] != "yours":  # so no other cameras exist: these are of an earlier run
            own = {camera["zone"] for camera in service["cameras"]}
            zones = [zone for zone in zones if zone["name"] in own or zone["state"] != "offline"]
        return web.json_response(
            {
                "broker": follower.broker,
                "problems": list(filter(None, problems)),
                "zones": zones,
                "events_revision": self.zones.events_revision,
                "alerts": self.alerts.overview(),
                "model_names": self.catalog.names,
                "setup": {"site": self.site is not None, "rules": self.has_rules},
            }
        )

    async def live(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.LiveQuery)
        return web.json_response(self.zones.detail(asked.zone, asked.after, time.monotonic()))

    async def actions(self, _: web.Request) -> web.Response:
        """Those that the starter or a taught model knows, or that have been seen."""
        known = await to_thread(lambda: {*self.catalog.actions(), *self.store.names()["actions"]})
        return web.json_response({"actions": sorted(known)})

    async def week(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.DayQuery)
        live_us = self.zones.known_until_us()
        known_us = await to_thread(self.store.zones) | live_us
        zone = asked.zone or min(live_us or known_us, key=str.casefold, default=None)
        days = await to_thread(week_of, self.store, zone, asked.day, asked.timezone, known_us.get(zone)) if zone else []
        return web.json_response({"zone": zone, "days": days, "zones": sorted(known_us, key=str.casefold)})
