"""The parts of the worker, which streams/app.py puts together."""
