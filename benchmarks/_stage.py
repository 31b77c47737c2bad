"""The outside test data, which a clone may lack."""

import subprocess
import sys
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"


def film_stage(folder: Path, *options: str) -> None:
    subprocess.run([sys.executable, SHARED / "tools/film.py", folder, *options], check=True, capture_output=True)
