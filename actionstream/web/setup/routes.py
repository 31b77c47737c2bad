"""The HTTP routes of the Set-up view."""

from asyncio import to_thread
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from actionstream.web.forms import parse
from actionstream.web.setup import camera_trial, forms
from actionstream.web.setup.rules_file import RulesEditor
from actionstream.web.setup.site_file import SiteEditor
from schemas.errors import UserError


@dataclass
class SetupRoutes:
    site: SiteEditor | None
    rules: RulesEditor | None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/setup", self.describe),
            web.put("/api/setup/camera", self.save_camera),
            web.delete("/api/setup/camera", self.remove_camera),
            web.post("/api/setup/camera-test", self.test_camera),
            web.post("/api/setup/picture", self.take_picture),
            web.put("/api/setup/{section:rules|channels}", self.save_table),
            web.delete("/api/setup/{section:rules|channels}", self.remove_table),
            web.post("/api/setup/channel-test", self.test_channel),
        ]

    async def describe(self, _: web.Request) -> web.Response:
        return web.json_response(await to_thread(self._describe))

    def _describe(self) -> dict[str, Any]:
        """A file that is wrong has its `problem`, and nothing else."""
        site: dict[str, Any] | None = {"path": str(self.site.path)} if self.site else None
        rules: dict[str, Any] | None = {"path": str(self.rules.path)} if self.rules else None
        cameras = None
        if self.site and site:
            try:
                cameras, site["cameras"] = self.site.cameras(), self.site.describe()
            except UserError as error:
                site["problem"] = str(error)
        if self.rules and rules:
            try:
                rules |= self.rules.describe(cameras)
            except UserError as error:
                rules["problem"] = str(error)
        return {"site": site, "rules": rules}

    async def save_camera(self, request: web.Request) -> web.Response:
        await to_thread(_given(self.site).save, await parse(request, forms.CameraForm))
        return web.json_response({})

    async def remove_camera(self, request: web.Request) -> web.Response:
        asked = await parse(request, forms.CameraName)
        await to_thread(_given(self.site).remove, asked.zone, asked.name)
        return web.json_response({})

    async def test_camera(self, request: web.Request) -> web.Response:
        camera = _given(self.site).as_edited(await parse(request, forms.CameraForm))
        return web.json_response(await camera_trial.in_child(camera_trial.examine, camera))

    async def take_picture(self, request: web.Request) -> web.Response:
        camera = _given(self.site).as_edited(await parse(request, forms.CameraForm))
        return web.json_response(await camera_trial.in_child(camera_trial.take_picture, camera))

    async def save_table(self, request: web.Request) -> web.Response:
        await to_thread(_given(self.rules).save, request.match_info["section"], await parse(request, forms.TableForm))
        return web.json_response({})

    async def remove_table(self, request: web.Request) -> web.Response:
        name = (await parse(request, forms.ByName)).name
        await to_thread(_given(self.rules).remove, request.match_info["section"], name)
        return web.json_response({})

    async def test_channel(self, request: web.Request) -> web.Response:
        name = (await parse(request, forms.ByName)).name
        return web.json_response({"outcome": await to_thread(_given(self.rules).test_channel, name)})


def _given[File](file: File | None) -> File:
    if file is None:
        raise UserError("the page was given no such file to edit: start it with `actionstream run`")
    return file
