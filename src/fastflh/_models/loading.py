"""Opening a checkpoint."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._checkpoint import codec
from .._parts.losses import Custom, CustomScore


def load(
    path: str | os.PathLike[str],
    *,
    loss: Callable[..., Any] | Custom | CustomScore | None = None,
    kernel: Callable[..., Any] | None = None,
    memory_limit: int | None = None,
) -> Any:
    """Return the model, bank or panel that `save` wrote.

    A truncated, altered or newer file raises ValueError.

    Args:
        loss: for a model with a `Custom` or `CustomScore` loss, that loss or its function.
        kernel: for a model with a user's own kernel, that kernel.
        memory_limit: replaces the model's own. Without it, loading allocates only in proportion
            to the file's size, whatever the file asks for.
    """
    with Path(path).open("rb") as file:
        return codec.read(
            file, os.fspath(path), loss=loss, kernel=kernel, memory_limit=memory_limit
        )
