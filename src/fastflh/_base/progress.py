"""An optional progress bar."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from .extras import require

# What a run without a bar reports to. A sweep sets it in its threads, which Ctrl-C does not reach.
watcher: ContextVar[Callable[[int], object] | None] = ContextVar("watcher", default=None)


@contextlib.contextmanager
def progress_bar(shown: bool, total: int, unit: str) -> Iterator[Callable[[int], object] | None]:
    """Yield a function that takes how many are done, or None if nobody wants to know."""
    if not shown:
        yield watcher.get()
        return
    tqdm = require("tqdm.auto", extra="progress").tqdm
    with tqdm(total=total, unit=unit, unit_scale=total >= 1000) as bar:
        yield lambda done: bar.update(done - bar.n)
        bar.update(total - bar.n)
