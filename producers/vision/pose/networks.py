"""Runs Google's BlazePose networks. The cameras of a process share them."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from producers.weights import network_path

LANDMARK_SIDE, QUICK_SIDE = 256, 192  # pixels: as it was trained; and at 0.6 of the cost, for easy looks
DETECTOR_SIDE = 224  # on less, it takes more furniture for people
_USED_OUTPUTS = 4  # of the landmark network: points, score, mask and heat maps
_MAX_COPIES = min(os.cpu_count() or 1, 8)  # each takes about 30 MB
_STDERR = 2

_loading = threading.Lock()


class Network:
    """Any thread may call it. A further copy is loaded only when all the others are busy."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = cache(read)
        self._idle: list[Any] = []
        self._copies = threading.Semaphore(_MAX_COPIES)

    def __call__(self, picture: np.ndarray) -> list[np.ndarray]:
        with self._copies:
            try:
                interpreter = self._idle.pop()
            except IndexError:
                interpreter = self._load()
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], picture[None])
            interpreter.invoke()
            outputs = [interpreter.get_tensor(each["index"])[0] for each in interpreter.get_output_details()]
            self._idle.append(interpreter)
        return outputs

    def _load(self) -> Any:
        from ai_edge_litert.interpreter import Interpreter  # Intel Macs lack it, and use another finder

        with _loading:
            interpreter = Interpreter(model_content=self._read(), num_threads=1)
            with _without_stderr():  # LiteRT announces its CPU delegate there, and has no setting to stop that
                interpreter.allocate_tensors()
        return interpreter


@contextmanager
def _without_stderr() -> Iterator[None]:
    saved = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), _STDERR)
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)


def _lighter_landmark_network(side: int) -> bytes:
    """With a mask of half the size, which is still finer than a record's."""
    from producers.vision.pose.graph import Graph  # it needs LiteRT

    graph = Graph(network_path("pose_landmark").read_bytes())
    graph.keep_outputs(_USED_OUTPUTS)
    graph.skip_last_doubling()
    if side < LANDMARK_SIDE:
        graph.shrink(side)
        graph.enlarge_before_pooling()
    return graph.pack()


landmark_networks = {side: Network(partial(_lighter_landmark_network, side)) for side in (LANDMARK_SIDE, QUICK_SIDE)}
detector_network = Network(lambda: network_path("pose_detection").read_bytes())
