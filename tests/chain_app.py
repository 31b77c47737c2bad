"""The real worker, with the method of tests/chain.py added."""

import tests.chain  # noqa: F401
from streams.app import app  # noqa: F401
