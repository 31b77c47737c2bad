"""The second alternative: a Quix Streams application that does nothing. It runs in an environment of its own."""

import os

from quixstreams import Application

from benchmarks._frame_counter import TOPIC, count_frame

app = Application(os.environ["ACTIONSTREAM_BROKER"], consumer_group=os.environ["GROUP"], auto_offset_reset="earliest")
app.dataframe(app.topic(TOPIC, value_deserializer="bytes")).update(count_frame)
app.run()
