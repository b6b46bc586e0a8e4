"""A tick of a bank, where the engine cannot read the arguments as they are and so calls back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.typing import Floats
from .._engine import drive
from .._io import arrays, frames
from .._models.conversion import check_features_given, split
from .._models.sizing import dim_for, known_dim, sized_to
from . import names
from .bank_rows import as_mask, candidates, in_callers_order, is_shared_row, takes_nulls, tick_rows

if TYPE_CHECKING:
    from .bank import Bank


def predict(bank: Bank, *given: Any) -> Floats:
    check_features_given(bank._models[0], "predict", bool(given))
    if given:
        return ask(bank, given[0], asks_variance=False)
    return np.array(np.broadcast_arrays(*(model.predict() for model in bank._models)))


def ask(bank: Bank, X: Any, *, asks_variance: bool) -> Floats:
    """Return each copy's predictions or variances, for its row or its candidates."""
    named, is_shared = _read_first(bank, {"X": X})
    with named.naming_errors():
        table, dim = _numbers(bank, named, is_shared, takes_nulls(bank._models, None))
        answers = bank._or_blank(dim)._ask(candidates(table, len(bank), dim), asks_variance)
    return answers.T if table.ndim == 3 else answers[0]


def step(bank: Bank, given: tuple[Any, ...], weight: Any, where: Any) -> Floats:
    model, copies, nulls = bank._models[0], len(bank), takes_nulls(bank._models, where)
    _, y = split(model, "step", *given)
    tables = dict(zip(("X", "y")[-len(given) :], given, strict=True), weight=weight, where=where)
    named, is_shared = _read_first(bank, tables)
    with named.naming_errors():
        table, dim = _numbers(bank, named, is_shared, nulls)
        with sized_to(bank._models, dim):
            inputs, observed, _ = model._row_shape
            rows = [tick_rows(named.name, table, copies, inputs or observed)]
            if inputs:
                labels = arrays.as_numbers("y", frames.read_rows("y", y).values, nulls=nulls)
                rows.append(tick_rows("y", labels, copies, 1))
            weights, mask = arrays.as_weights(weight, copies), as_mask(where, copies)
            try:
                points = drive.Bank.step(
                    bank, *rows, weight=1.0 if weights is None else weights, where=mask
                )
            except BaseException as error:
                if "result" in vars(error):  # The other copies have learned the row.
                    names.name_columns(named, bank._models)
                    vars(error)["result"] = in_callers_order(vars(error)["result"], named)
                raise
    names.name_columns(named, bank._models)
    return in_callers_order(points, named)


def _read_first(bank: Bank, tables: dict[str, Any]) -> tuple[frames.Argument, bool]:
    """Check all names. Return the first table, and whether it is one row for all copies."""
    name, first = next(iter(tables.items()))
    is_shared = name == "X" and is_shared_row(first, len(bank), known_dim(bank._models))
    by_copy = {title: table for title, table in tables.items() if title != name or not is_shared}
    frames.check_aligned(**by_copy)
    names.check_tick(bank._labels, by_copy)
    return names.read_features(name, first, bank._models, is_one_row=is_shared), is_shared


def _numbers(
    bank: Bank, named: frames.Argument, is_shared: bool, nulls: bool
) -> tuple[Floats, int]:
    """Return the numbers of the first table, and the copies' dimension."""
    table = arrays.as_numbers(named.name, named.values, one_row=is_shared, nulls=nulls)
    row_shape = table.shape if is_shared else table.shape[1:][-1:]
    return table, dim_for(bank._models, named.name, row_shape)
