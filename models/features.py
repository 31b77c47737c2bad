"""The default method's features."""

from models.method import State
from schemas.records import Features

FEATURE_VERSION = 0


def new_memory() -> State:
    return {}


def record_features(record: Features, memory: State) -> bytes:
    return b""


def amount_of_motion(views: list[Features]) -> float:
    return 0.0
