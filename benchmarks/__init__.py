"""Each module with a `run` function is one benchmark. `python -m benchmarks` runs them all."""
