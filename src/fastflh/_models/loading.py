"""Opening a checkpoint."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._checkpoint import codec
from .._checkpoint.groups import Many
from .._engine import core
from .._parts.losses import Custom, CustomScore
from .model import Model


def load(
    path: str | os.PathLike[str],
    *,
    loss: Callable[..., Any] | Custom | CustomScore | None = None,
    kernel: Callable[..., Any] | None = None,
    memory_limit: int | None = None,
) -> Any:
    """Return the model, bank or panel that `save` wrote. It goes on with the same bits.

    Every release loads the files of earlier ones. On another instruction set, results agree up to
    rounding. If a model needs more memory there than its `memory_limit` allows, that limit is
    raised by quarters until it fits.

    Unlike `pickle`, loading runs no code from the file. Its checksum detects accidents, and is not
    a signature: an edited file can hold wrong numbers, but can name only fastflh's public classes.

    Args:
        path: the checkpoint.
        loss: for a model with a `Custom` or `CustomScore` loss, that loss or its function. Nothing
            can check that it is the one that was saved.
        kernel: for a model with a kernel function of your own, that function. A bank whose models
            have several losses or kernels of yours must be pickled instead.
        memory_limit: in bytes, replaces the model's own. Without it, a file may ask for at most
            64 MiB plus 128 times its size. Only a model with a huge workspace and almost no state
            needs more, such as `KRR` on 400,000 features before its first row.

    Raises:
        ValueError: the file is truncated, altered, from a newer release, or not a checkpoint.

    Examples:
        >>> model = ff.Tracker()
        >>> result = model.run(ff.datasets.nile())
        >>> model.save("nile.flh")
        >>> ff.load("nile.flh").predict() == model.predict()
        True
    """
    with Path(path).open("rb") as file:
        return codec.read(
            file, os.fspath(path), loss=loss, kernel=kernel, memory_limit=memory_limit
        )


def models_in(stored: Many) -> list[Model]:
    """Return all the models, in order. Together they are held to the allowance for loading."""
    models, total, allowance = {}, 0, core.Store(math.inf, "")
    for group in stored.groups:
        for index, place in enumerate(group.places.tolist()):
            model = models[place] = group.model(index)
            total += int(model._mixer.store.used) if model._row_shape else 0
            allowance.check(total)
    return [models[place] for place in range(len(models))]
