"""Many copies of a model that advance together."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base import checks
from .._base.description import VERSION, public_name, rebuild
from .._base.typing import Floats
from .._engine import core
from .._io import arrays, frames
from .._models.model import _NOT_GIVEN, _SIZING, DEFAULT_MEMORY_LIMIT, Model

# Roughly what a model's Python objects and the padding of its buffers take.
_OVERHEAD_BYTES = 10_000


class Bank(core.Bank):
    """Independent copies of a model, in its present state, that advance one tick in one call.

    `predict`, `update` and `step` take a row per copy, and give the bits that separate models
    would. `weight` is one number, or one per copy. All rows are checked first, so a bad one changes
    no copy. If copies fail, as by diverging, the others still finish the tick: the first exception
    is then raised, with the failed `copies` and the predictions as `result`.

    `bank[i]` is copy i itself. Copies that would start above `memory_limit` in all are refused.

    >>> import fastflh as ff
    >>> bank = ff.Bank(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1), 3)
    >>> bank.step([2.0, 4.0, -6.0]).tolist(), bank.predict().tolist()
    ([0.0, 0.0, 0.0], [1.0, 2.0, -3.0])
    """

    _models: tuple[Model, ...]

    def __init__(
        self, model: Model, copies: int, *, memory_limit: int = DEFAULT_MEMORY_LIMIT
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"a bank needs a model such as Regressor(3), not {model!r}")
        copies = checks.count("copies", copies)
        each = _OVERHEAD_BYTES + (int(model._mixer.store.used) if model._row_shape else 0)
        limit = core.Store(int(checks.number("memory_limit", memory_limit, 1)), "fewer copies")
        limit.check(copies * each, f"a bank of {copies:,} copies")
        super().__init__(model.copy() for _ in range(copies))

    def __len__(self) -> int:
        return len(self._models)

    def __getitem__(self, index: int) -> Model:
        return self._models[index]

    def __iter__(self) -> Iterator[Model]:
        return iter(self._models)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self[0]!r}, {len(self)})"

    def __copy__(self) -> "Bank":
        # Two banks that shared their models would advance each other.
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        kind = public_name(type(self)) or type(self)
        return rebuild, (VERSION, kind, None), (self._models, vars(self))

    def __setstate__(self, state: tuple[Sequence[Model], dict[str, Any]]) -> None:
        core.Bank.__init__(self, state[0])
        vars(self).update(state[1])

    def _converted(self, method: str, given: tuple[Any, ...], weight: Any) -> Floats:
        names = ("X", "y")[-len(given) :]
        frames.check_aligned(**dict(zip(names, given, strict=False)), weight=weight)
        if not all(model._row_shape for model in self):
            return self._first_tick(method, given, weight)
        model = self[0]
        if method == "predict":
            if len(given) != model._has_features:
                return np.asarray(model.predict(*given))  # which explains the mistake
            x, y = given[0], _NOT_GIVEN
        else:
            x, y = model._split(method, list(given))
        named = frames.read_rows("y" if x is _NOT_GIVEN else "X", given[0], model.columns)
        width = model._row_shape.inputs or model._row_shape.observed
        with named.naming_errors():
            rows = [self._rows(named.name, named.values, width)]
            if method == "predict":
                return core.Bank.predict(self, *rows)
            if x is not _NOT_GIVEN:
                rows.append(self._rows("y", frames.read_rows("y", y).values, 1))
            weights = arrays.as_weights(weight, len(self))
            predictions = core.Bank.step(self, *rows, weight=1.0 if weights is None else weights)
        if named.columns is not None:
            for model in self:
                named.name_columns(model._notes)
        return predictions

    def _first_tick(self, method: str, given: tuple[Any, ...], weight: Any) -> Floats:
        """Run a tick whose rows will set the dimension of some copies."""
        trial = max(
            self, key=lambda model: bool(model._row_shape)
        ).copy()  # meets any bad row first
        if method == "step":
            trial._split(method, list(given))
        elif not given:
            return np.array(np.broadcast_arrays(*(model.predict() for model in self)))
        named = frames.read_rows("X" if trial._has_features else "y", given[0], trial.columns)
        if method == "predict":
            table = trial._as_numbers("X", named.values)
            table = table if table.ndim > 1 else table.reshape(-1, 1)
            self._check_count("X", len(trial.predict(table)))
            return np.array([model.predict(x) for model, x in zip(self, table, strict=True)])
        values = named.values, *(frames.read_rows("y", y).values for y in given[1:])
        self._check_count("y", len(trial.run(*values, weight=weight).losses))
        for model in self:
            with _SIZING:
                if not model._row_shape:
                    model._resize(trial._row_shape.inputs or trial._row_shape.outputs)
        return self._converted(method, given, weight)

    def _rows(self, name: str, value: Any, width: int) -> Floats:
        rows = arrays.as_rows(name, self[0]._as_numbers(name, value), width)
        self._check_count(name, len(rows))
        return rows

    def _check_count(self, name: str, rows: int) -> None:
        if rows != len(self):
            raise ValueError(f"{name} has {rows} rows, but the bank has {len(self)} copies")
