"""An optional progress bar."""

import contextlib
from collections.abc import Callable, Iterator

from ._extras import require


@contextlib.contextmanager
def progress_bar(shown: bool, total: int, unit: str) -> Iterator[Callable[[int], object] | None]:
    """Yield a function that takes how many are done, or None if no bar is wanted."""
    if not shown:
        yield None
        return
    tqdm = require("tqdm.auto", extra="progress").tqdm
    with tqdm(total=total, unit=unit, unit_scale=total >= 1000) as bar:
        yield lambda done: bar.update(done - bar.n)
        bar.update(total - bar.n)
