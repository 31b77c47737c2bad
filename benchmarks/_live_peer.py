"""Prints the CPU seconds for a frame of a stream: URL FRAMES [pose]. With `pose` it runs MediaPipe Pose on each."""

import sys
import time
from itertools import islice

import av

WARM_UP_FRAMES = 5

if __name__ == "__main__":
    url, count, *mode = sys.argv[1:]
    if mode:
        import mediapipe

        pose = mediapipe.solutions.pose.Pose(enable_segmentation=True)
    with av.open(url, options={"rtsp_transport": "tcp"}) as stream:
        stream.streams.video[0].codec_context.thread_count = 1
        times_s = []
        for frame in islice(stream.decode(video=0), WARM_UP_FRAMES + int(count) + 1):
            if mode:
                pose.process(frame.to_ndarray(format="rgb24"))
            times_s.append(time.process_time())
    print((times_s[-1] - times_s[WARM_UP_FRAMES]) / int(count))
