"""From pictures to sightings: background subtraction, shadow removal and following one subject."""

from producers.vision.extractor import Extractor

__all__ = ["Extractor"]
