"""Giving a dimension to models that were made with `dim=None`, and wait for their first row."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model import Model

# Two threads that both meet a new model must not both give it a dimension.
_SIZING = threading.Lock()


def known_dim(models: Iterable[Model]) -> int | None:
    """Return the dimension of the first model that has one."""
    for model in models:
        if shape := model._row_shape:
            return shape.inputs or shape.outputs
    return None


def dim_for(models: Sequence[Model], name: str, row_shape: tuple[int, ...]) -> int:
    """Return the models' dimension, or else the one that rows of this shape would give them."""
    dim = known_dim(models) or (row_shape[0] if row_shape else 1)
    if dim == 0:
        advice = "; without features, use Tracker" if models[0]._has_features else ""
        raise ValueError(f"{name} has no columns{advice}")
    return dim


def or_blank(model: Model, dim: int = 1) -> Model:
    """Return the model or, if it has no dimension yet, a new one that has this dimension."""
    return model._library_class()(**model._settings | {"dim": dim}) if model._is_unsized else model


def all_sized(models: Sequence[Model]) -> Sequence[Model]:
    """Return the models, with a blank for each that lacks a dimension which another has."""
    return [or_blank(model, dim) for model in models] if (dim := known_dim(models)) else models


@contextlib.contextmanager
def sized_to(models: Iterable[Model], dim: int | None) -> Iterator[None]:
    """Give this dimension to the models that have none, unless their first rows are refused."""
    sized: list[Model] = []
    try:
        for model in (model for model in models if not model._row_shape):
            with _SIZING:
                if not model._row_shape:
                    model._resize(dim)
                    sized.append(model)
        yield
    except BaseException as error:
        for model in sized:
            if not (hasattr(error, "result") or model.rounds):
                model._resize(None)
        raise
