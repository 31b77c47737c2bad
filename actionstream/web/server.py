"""Puts the page together and serves it."""

import asyncio
import gc
import socket
import sqlite3
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from actionstream.web import forms
from actionstream.web.access import HEADERS, AccessControl, check_site, is_loopback
from actionstream.web.alerts import Alerts
from actionstream.web.assets import Assets
from actionstream.web.capture import Capture
from actionstream.web.follower import TopicFollower
from actionstream.web.layout import STORE_FILE
from actionstream.web.marks import Marks
from actionstream.web.model_catalog import ModelCatalog
from actionstream.web.recordings import Conflict, Recordings
from actionstream.web.review_routes import ReviewRoutes
from actionstream.web.setup.routes import SetupRoutes
from actionstream.web.setup.rules_file import RulesEditor
from actionstream.web.setup.site_file import SiteEditor
from actionstream.web.store import Bounds, EventStore
from actionstream.web.teach_routes import TeachRoutes
from actionstream.web.token import page_token
from actionstream.web.trainer import Trainer
from actionstream.web.trash import Trash
from actionstream.web.view_routes import ViewRoutes
from actionstream.web.zones import Zones
from schemas.errors import UserError
from schemas.settings import Settings

MAX_BODY_BYTES = 2_000_000
EMPTY_TRASH_S = 3600
ACCESS = web.AppKey("access", AccessControl)


def make_app(
    settings: Settings,
    folder: Path,
    bounds: Bounds,
    site: Path | None = None,
    rules: Path | None = None,
    marks: Path | None = None,
) -> web.Application:
    """Set-up edits `site` and `rules`."""
    assets, folder = Assets(), folder.absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    store, zones = EventStore(folder / STORE_FILE, bounds), Zones()
    access = AccessControl(page_token(settings, folder), store)
    alerts, trash = Alerts(store), Trash(folder)
    follower = TopicFollower(settings, store, zones, alerts)
    recordings, catalog = Recordings(folder / "recordings"), ModelCatalog(settings, folder / "models", store, trash)
    capture, trainer = Capture(settings, recordings.folder), Trainer(catalog)
    marked = Marks(settings, store, follower.buffer, catalog, (marks or folder / "marks").absolute())
    site_file, rules_file = SiteEditor(site) if site else None, RulesEditor(rules) if rules else None

    @web.middleware
    async def check_access(request: web.Request, handler: Handler) -> web.StreamResponse:
        check_site(request)
        public = request.match_info.handler in (index, sign_in, assets.file)
        if not (public or access.admits(request)):
            raise web.HTTPUnauthorized(text="Sign in again: reload the page.")
        return await _answer(request, handler)

    async def index(request: web.Request) -> web.Response:
        response = assets.response("index.html")
        if access.sign_in(request, request.query.get("token", ""), response) or access.admits(request):
            return response
        return assets.response("sign-in.html", status=401)

    async def sign_in(request: web.Request) -> web.Response:
        if not access.sign_in(
            request, (await forms.parse(request, forms.SignIn)).token, response := web.json_response({})
        ):
            raise web.HTTPUnauthorized(text="That is not the token.")
        return response

    async def sign_out(request: web.Request) -> web.Response:
        access.sign_out(request, response := web.json_response({}))
        return response

    async def running(_: web.Application) -> AsyncIterator[None]:
        follower.start()
        emptying = asyncio.create_task(_empty_regularly(trash))
        yield
        emptying.cancel()
        await asyncio.gather(trainer.cancel(), asyncio.to_thread(capture.stop), asyncio.to_thread(follower.stop))
        store.close()

    app = web.Application(middlewares=[check_access], client_max_size=MAX_BODY_BYTES)
    app[ACCESS] = access
    app.add_routes([web.get("/", index), web.get("/static/{name}", assets.file)])
    app.add_routes([web.post("/api/session", sign_in), web.delete("/api/session", sign_out)])
    app.add_routes(ViewRoutes(follower, zones, store, alerts, catalog, site_file, rules is not None).routes())
    app.add_routes(ReviewRoutes(settings, follower, zones, store, marked, alerts).routes())
    app.add_routes(TeachRoutes(follower, recordings, capture, trainer, catalog, marked, trash).routes())
    app.add_routes(SetupRoutes(site_file, rules_file).routes())
    app.on_response_prepare.append(_add_headers)
    app.cleanup_ctx.append(running)
    return app


def serve(app: web.Application, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Until Ctrl-C or SIGTERM."""
    gc.freeze()  # what is imported stays, and looking through it for garbage slows large answers
    web.run_app(
        app, sock=listener, print=lambda _: on_ready(), access_log=None, shutdown_timeout=1, handler_cancellation=True
    )


async def _empty_regularly(trash: Trash) -> None:
    while True:
        await asyncio.to_thread(trash.remove_old)
        await asyncio.sleep(EMPTY_TRASH_S)


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await handler(request)
    except UserError as error:
        return web.Response(status=409 if isinstance(error, Conflict) else 400, text=str(error))
    except (OSError, sqlite3.Error) as error:
        return web.Response(status=500, text=f"a file cannot be used: {error}")
    if isinstance(response, web.Response) and response.body and not is_loopback(request.remote or ""):
        response.enable_compression()
    return response


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/static/") else "no-store"
