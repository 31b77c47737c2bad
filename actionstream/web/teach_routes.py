"""The HTTP routes of the Teach view."""

from asyncio import to_thread
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

from actionstream.web import forms
from actionstream.web.capture import Capture
from actionstream.web.follower import TopicFollower
from actionstream.web.marks import Marks
from actionstream.web.model_catalog import ModelCatalog
from actionstream.web.recordings import Recordings
from actionstream.web.trainer import Trainer
from actionstream.web.training_options import check_options, describe_options
from actionstream.web.trash import Trash
from models.registry import ALL_METHODS
from schemas.errors import UserError
from schemas.labels import Label
from schemas.recording import labels_path

DOWNLOAD = {"Content-Disposition": "attachment", "Content-Type": "application/octet-stream"}


@dataclass
class TeachRoutes:
    follower: TopicFollower
    recordings: Recordings
    capture: Capture
    trainer: Trainer
    catalog: ModelCatalog
    marks: Marks
    trash: Trash

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/teaching", self.status),
            web.post("/api/capture", self.record),
            web.delete("/api/capture", self.stop_recording),
            web.get("/api/recording", self.recording),
            web.delete("/api/recording", self.delete_recording),
            web.get("/api/recording.avro", self.download_recording),
            web.get("/api/silhouettes", self.silhouettes),
            web.put("/api/labels", self.save_labels),
            web.get("/api/labels.csv", self.download_labels),
            web.post("/api/training", self.train),
            web.delete("/api/training", self.cancel_training),
            web.post("/api/retraining", self.retrain),
            web.get("/api/options", self.options),
            web.post("/api/deleted", self.restore),
            web.delete("/api/deleted", self.remove_for_good),
            web.get("/api/models", self.models),
            web.put("/api/model", self.rename_model),
            web.delete("/api/model", self.delete_model),
            web.get("/api/model", self.download_model),
            web.post("/api/publish", self.publish),
        ]

    def _finished(self, name: str) -> Path:
        if (running := self.capture.status()) and running["name"] == name:
            raise UserError("this recording is still being made; stop it first")
        return self.recordings.path(name)

    async def status(self, _: web.Request) -> web.Response:
        running = self.capture.status()
        listing, marks, deleted = await to_thread(
            lambda: (self.recordings.listing(), self.marks.all(), self.trash.listing())
        )
        return web.json_response(
            {
                "folder": str(self.recordings.folder),
                "recordings": [row for row in listing if not running or row["name"] != running["name"]],
                "capture": running,
                "capture_problem": self.capture.problem,
                "training": self.trainer.status,
                "marks": Counter(mark.verdict for mark in marks.values()),
                "marked_zones": sorted({mark.zone for mark in marks.values() if mark.input is None}),
                "deleted": deleted,
                "methods": list(ALL_METHODS),
            }
        )

    async def record(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.Record)
        self.follower.need_broker()
        self.capture.start(asked.zone, asked.person)
        return web.json_response({})

    async def stop_recording(self, _: web.Request) -> web.Response:
        name = await to_thread(self.capture.stop)
        return web.json_response({"name": None if self.capture.problem else name})

    async def recording(self, request: web.Request) -> web.Response:
        path = self._finished((await forms.parse(request, forms.ByName)).name)
        description = await to_thread(self.recordings.describe, path.stem)
        return web.json_response(description | {"known_actions": self.catalog.starter_actions})

    async def delete_recording(self, request: web.Request) -> web.Response:
        name = self._finished((await forms.parse(request, forms.ByName)).name).stem
        self.trash.put("recordings", self.recordings.files_of(name))
        return web.json_response({})

    async def restore(self, request: web.Request) -> web.Response:
        self.trash.restore((await forms.parse(request, forms.ById)).id)
        return web.json_response({})

    async def remove_for_good(self, request: web.Request) -> web.Response:
        self.trash.remove((await forms.parse(request, forms.ById)).id)
        return web.json_response({})

    async def download_recording(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(self._finished((await forms.parse(request, forms.ByName)).name), headers=DOWNLOAD)

    async def download_labels(self, request: web.Request) -> web.FileResponse:
        path = self._finished((await forms.parse(request, forms.ByName)).name)
        return web.FileResponse(labels_path(path), headers=DOWNLOAD)

    async def silhouettes(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.TimeRange)
        return web.json_response(
            {"views": await to_thread(self.recordings.views, asked.name, asked.from_us, asked.to_us)}
        )

    async def save_labels(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.Labelling)
        labels = [Label(**span.model_dump()) for span in asked.labels]
        version = await to_thread(self.recordings.save_labels, asked.name, labels, asked.version)
        return web.json_response({"version": version})

    async def train(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.Train)
        options = await to_thread(check_options, asked.method, asked.options)
        self.trainer.train([self._finished(name) for name in sorted(set(asked.recordings))], asked.method, options)
        return web.json_response({})

    async def retrain(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.Retrain)
        running = await to_thread(self.catalog.model, asked.id)
        options = await to_thread(check_options, running.method, asked.options)
        paths = [self._finished(name) for name in sorted(set(asked.recordings))]
        self.trainer.retrain(paths, self.marks.folder, running, options)
        return web.json_response({})

    async def options(self, request: web.Request) -> web.Response:
        method = (await forms.parse(request, forms.ByName)).name
        return web.json_response({"options": await to_thread(describe_options, method)})

    async def cancel_training(self, _: web.Request) -> web.Response:
        await self.trainer.cancel()
        return web.json_response({})

    async def models(self, _: web.Request) -> web.Response:
        return web.json_response({"models": await to_thread(self.catalog.listing, self.follower.broker == "connected")})

    async def rename_model(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.ModelName)
        await to_thread(self.catalog.rename, asked.id, " ".join(asked.name.split()))
        return web.json_response({})

    async def delete_model(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.ById)
        self.follower.need_broker()  # only it knows whether the model is in use
        await to_thread(self.catalog.delete, asked.id)
        return web.json_response({})

    async def download_model(self, request: web.Request) -> web.Response:
        model = await to_thread(self.catalog.model, (await forms.parse(request, forms.ById)).id)
        return web.Response(body=model.data, headers=DOWNLOAD)

    async def publish(self, request: web.Request) -> web.Response:
        asked = await forms.parse(request, forms.Publish)
        self.follower.need_broker()
        await to_thread(self.catalog.publish, asked.id, asked.zone)
        return web.json_response({})
