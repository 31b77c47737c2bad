"""The second alternative: a Quix Streams application that does nothing. It runs in an environment of its own."""

import os
import time

from quixstreams import Application

TOPIC, FRAMES = os.environ["FRAMES_TOPIC"], int(os.environ["FRAMES"])
WARM_UP = FRAMES // 10

seen, began = 0, 0.0


def nothing(_: bytes) -> None:
    global seen, began
    seen += 1
    if seen == WARM_UP:
        began = time.process_time()
    elif seen == FRAMES:
        os.write(1, f"\n{(FRAMES - WARM_UP) / (time.process_time() - began)}\n".encode())
        os._exit(0)


app = Application(os.environ["ACTIONSTREAM_BROKER"], consumer_group=os.environ["GROUP"], auto_offset_reset="earliest")
app.dataframe(app.topic(TOPIC, value_deserializer="bytes")).update(nothing)
app.run()
