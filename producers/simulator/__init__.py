"""A jointed figure that performs the starter actions, seen by any cameras, as feature records or as video."""

from producers.simulator.camera import Camera, ring
from producers.simulator.performance import ACTIONS, Performance, Step, perform
from producers.simulator.sightings import ORIGIN_US, sightings, simulate
from producers.simulator.video import pictures, write_session, write_video

__all__ = [
    "ACTIONS",
    "ORIGIN_US",
    "Camera",
    "Performance",
    "Step",
    "perform",
    "pictures",
    "ring",
    "sightings",
    "simulate",
    "write_session",
    "write_video",
]
