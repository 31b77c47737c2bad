"""The alternative: a Faust agent that does nothing, fed one message per frame. It prints its rate and exits."""

import os
from typing import Any

import faust

from benchmarks._frame_counter import TOPIC, count_frame

app = faust.App(os.environ["GROUP"], broker=f"kafka://{os.environ['ACTIONSTREAM_BROKER']}", value_serializer="raw")


@app.agent(app.topic(TOPIC))
async def nothing(stream: faust.StreamT[Any]) -> None:
    async for frame in stream:
        count_frame(frame)
