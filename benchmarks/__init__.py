"""Each module with a `run` function is one benchmark. `python -m benchmarks` runs them all."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the commands do, and before NumPy is imported
