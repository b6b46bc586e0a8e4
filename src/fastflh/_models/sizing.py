"""Building a model's engine parts from its settings, at once or when a first row gives a size."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

from .._base.typing import State
from .._engine import core

Self = TypeVar("Self", bound="Sizing")

# Two threads that both meet a new model must not both give it a dimension.
_SIZING = threading.Lock()


class Sizing(core.Model):
    """With `dim=None`, building waits for the first row. Until then, `_row_shape` is None."""

    _settings: dict[str, Any]
    _layer_settings: tuple[str, ...] = ("delay", "on_missing")  # the arguments of `core.Options`
    _alternative = "a smaller dimension"  # to a model that does not fit in memory

    def _build(self, store: core.Store, dim: int) -> core.Mixer:
        raise NotImplementedError

    def _build_ahead(self, store: core.Store, dim: int, ahead: int) -> core.Mixer:
        """Return the mixer that forecasts this many rows beyond the next."""
        return self._build(store, dim)

    @classmethod
    def _library_class(cls) -> type[Any]:
        """Return the class whose constructor takes the settings."""
        raise NotImplementedError

    @property
    def _is_unsized(self) -> bool:
        """Whether it waits for a first row. One whose constructor was skipped never gets one."""
        return not self._row_shape and "_settings" in vars(self)

    @property
    def _dim(self) -> int:
        return self._row_shape.inputs or self._row_shape.outputs

    def _resize(self, dim: int | None, state: State | None = None) -> None:
        def make_mixer(dim: int, ahead: int) -> core.Mixer:
            store = core.Store(self._settings["memory_limit"], self._alternative)
            return self._build_ahead(store, dim, ahead)

        options = core.Options(**{name: self._settings[name] for name in self._layer_settings})
        self._install(None if dim is None else functools.partial(make_mixer, dim), options, state)

    def _or_blank(self: Self, dim: int) -> Self:
        """Return this model or, if it has no dimension yet, a new one that has this dimension."""
        kind = self._library_class()
        return kind(**self._settings | {"dim": dim}) if self._is_unsized else self

    @contextlib.contextmanager
    def _sized_to(self, dim: int) -> Iterator[None]:
        """Set an open dimension, and open it again if the rows that follow are refused."""
        with _SIZING:
            if is_first := not self._row_shape:
                self._resize(dim)
        try:
            yield
        except BaseException as error:
            if is_first and not (hasattr(error, "result") or self.rounds):
                self._resize(None)
            raise
