"""The worker: `faust -A streams.app worker`. Features come in, and events go out."""

import asyncio
import gc
import sys
from typing import Any, cast

import faust
from faust.types import TP
from threadpoolctl import threadpool_limits

from schemas.settings import load_settings
from streams.worker import metrics
from streams.worker.driver import App, BatchConsumer, Fetched
from streams.worker.health import Health
from streams.worker.process import exit_on_failure, exit_on_signal, exit_soon
from streams.worker.service import TICK_S, Service

service: Service
health = Health()


def prepare() -> None:
    """Runs when a worker starts. Importing this module reaches no broker."""
    global service
    threadpool_limits(1)  # the matrices are small, and waiting threads burn CPU
    exit_on_signal()  # while it waits for the broker; then Faust takes the signals
    with exit_on_failure():
        address = metrics.serve(settings, health)
        service = Service(settings, models, health)
        metrics.MODELS.set_function(models.__len__)
    if service.monitor.cluster.in_memory:
        app.conf.broker_session_timeout = 3  # there, every rebalance takes this long
    gc.freeze()  # or every full garbage collection scans all imported modules
    print(f"Reading {settings.topics.features} at {settings.broker}; metrics at {address}/metrics", file=sys.stderr)


with exit_on_failure():
    settings = load_settings()
    app: App = App(settings, prepare, next_offsets=lambda: service.next_offsets())

models = app.model_table()
features = app.topic(settings.topics.features, acks=False)


@app.agent(features)
async def recognize(stream: faust.StreamT[Any]) -> None:
    """Each message holds all the records of one fetch."""
    with exit_on_failure():
        async for event in stream.events():
            await service.take(cast(list[Fetched], event.message.value))
            cast(BatchConsumer, app.consumer).fetch_more()


@app.task
async def tick() -> None:
    with exit_on_failure():
        while True:
            service.tick(cast(BatchConsumer, app.consumer), app.rebalancing)
            await asyncio.sleep(TICK_S)


@app.task
async def watch_topics() -> None:
    with exit_on_failure():
        await service.monitor.run()


@app.on_partitions_assigned.connect
async def take_over(_app: App, /, *args: Any, **_: Any) -> None:
    assigned: set[TP] = args[0]
    service.assign({tp.partition for tp in assigned if tp.topic == settings.topics.features})


@app.on_partitions_revoked.connect
async def hand_over(*_args: Any, **_: Any) -> None:
    await service.hand_over()


@app.on_before_shutdown.connect
async def leave(*_args: Any, **_: Any) -> None:
    exit_soon(1 if app.crash_reason else 0)
    await service.hand_over()
