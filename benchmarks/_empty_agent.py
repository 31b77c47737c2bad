"""The alternative: a Faust agent that does nothing, fed one message per frame. It prints its rate and exits."""

import os
import time
from typing import Any

import faust

TOPIC, FRAMES = os.environ["FRAMES_TOPIC"], int(os.environ["FRAMES"])
WARM_UP = FRAMES // 10

app = faust.App(os.environ["GROUP"], broker=f"kafka://{os.environ['ACTIONSTREAM_BROKER']}", value_serializer="raw")


@app.agent(app.topic(TOPIC))
async def nothing(stream: faust.StreamT[Any]) -> None:
    seen, began = 0, 0.0
    async for _ in stream:
        seen += 1
        if seen == WARM_UP:
            began = time.process_time()
        elif seen == FRAMES:
            os.write(1, f"\n{(FRAMES - WARM_UP) / (time.process_time() - began)}\n".encode())
            os._exit(0)
