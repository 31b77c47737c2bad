"""What each empty alternative does with a frame."""

import os
import time

TOPIC, FRAMES = os.environ["FRAMES_TOPIC"], int(os.environ["FRAMES"])
WARM_UP = FRAMES // 10

_seen, _began_s = 0, 0.0


def count_frame(_: object) -> None:
    """After the last one it prints the frames per CPU-second, and exits."""
    global _seen, _began_s
    _seen += 1
    if _seen == WARM_UP:
        _began_s = time.process_time()
    elif _seen == FRAMES:
        os.write(1, f"\n{(FRAMES - WARM_UP) / (time.process_time() - _began_s)}\n".encode())
        os._exit(0)
