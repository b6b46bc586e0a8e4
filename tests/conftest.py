import tracemalloc

import pytest


@pytest.fixture
def traced_peak():
    """A function that returns the most bytes that the test has held at once."""
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
