"""What a model reports."""

import dataclasses
from typing import Any, Literal, SupportsIndex

import numpy as np

from .._base import checks
from .._base.description import reduce_public
from .._base.extras import require
from .._base.typing import Floats, Ints
from .._engine import core
from .._io import frames
from .reports import BAND, Changes, Request

# The recorded fields that have one number, or one for each coefficient, and so fit in a frame.
_TABULAR = ("coef", "intercept", "window")


@dataclasses.dataclass(frozen=True, eq=False)
class Experts:
    """The live experts, oldest first."""

    born: Ints
    """The first round of each, counted from 1."""
    weight: Floats
    """The share of each in the next prediction. They sum to 1."""

    def __len__(self) -> int:
        return len(self.born)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return reduce_public(self) or super().__reduce_ex__(protocol)


@dataclasses.dataclass(frozen=True, eq=False)
class Forecast:
    """A `Tracker`'s next rows, with a second axis if it has several columns."""

    predictions: Floats
    low: Floats | None = None
    """This and the next two are as in `Result`, and None without `intervals=True`."""
    high: Floats | None = None
    scale: Floats | None = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return reduce_public(self) or super().__reduce_ex__(protocol)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of `run`.

    The recorded fields are None unless `record=` named them. They have an entry for each of
    `recorded_rows`: the state that made that row's prediction, before its label was learned.

    After a run over pandas or polars data, the fields with a number for each row or coefficient
    are series or frames of that library, with the data's index and column names.

    A bank's result has a second axis for the copies. What then has three axes stays an array.
    """

    predictions: Floats
    """Each row's prediction, made before its label. NaN where a missing feature was not imputed."""
    losses: Floats
    """Each row's loss, unweighted. NaN where the row was skipped."""
    _: dataclasses.KW_ONLY
    blind: int = 0
    """How many of the first rows were predicted before the model had learned any label."""
    recorded_rows: Ints | None = None
    coef: Floats | None = None
    intercept: Floats | None = None
    window: Floats | None = None
    weights: Floats | None = None
    """The experts' shares, oldest first, padded with 0 to the largest number of experts."""
    born: Ints | None = None
    """The first round of the expert that each entry of `weights` belongs to, padded with 0."""
    low: Floats | None = None
    """With `intervals=True`, the lower end of each prediction's interval. At first it is -inf."""
    high: Floats | None = None
    scale: Floats | None = None
    """The expected absolute error of each prediction."""
    p_value: Floats | None = None
    """Each label's two-sided tail probability: it is below 1 - level outside the interval."""
    changes: Changes | None = None
    """With `changes=True`, a record for each alarm: the `row` that raised it, and the row at which
    the change is thought to `start`, which is negative if that was before this run. A bank's also
    have the copy, as `stream`, and those of several columns the `column`."""

    @property
    def skipped(self) -> int:
        """The number of rows that were not learned, because a value was missing."""
        return int(np.count_nonzero(np.isnan(np.asarray(self.losses))))

    def to_frame(self, *, library: Literal["pandas", "polars"] | None = None) -> Any:
        """Return a row per round: the predictions and the loss, and whatever else the run gave.

        That is the intervals, a column `change` that is true at each alarm, and any recorded coef
        and window, with NaN in rows that were not recorded. `library` defaults to the data's, or to
        pandas.
        """
        if library is not None:
            checks.choice("library", library, ("pandas", "polars"))
        return _frame_of(self, library)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return reduce_public(self) or super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        losses = np.asarray(self.losses)
        facts = [f"{len(losses):,} rows"]
        if self.skipped:
            facts.append(f"{self.skipped:,} skipped")
        if not np.isnan(losses[self.blind :]).all():
            facts.append(f"mean loss {np.nanmean(losses[self.blind :]):.6g}")
        if left_out := np.count_nonzero(~np.isnan(losses[: self.blind])):
            facts.append(f"{left_out:,} predicted before any label, and left out of the mean")
        if self.changes is not None:
            facts.append(f"{len(self.changes):,} alarm{'s' * (len(self.changes) != 1)}")
        if recorded := [name for name in (*_TABULAR, "weights") if getattr(self, name) is not None]:
            facts.append(f"recorded {', '.join(recorded)}")
        return f"<Result: {'; '.join(facts)}>"


def oldest_first(born: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """Sort the last axis by birth, with the padding (born 0) last."""
    order = np.argsort((born - 1).astype(np.uint64), axis=-1, kind="stable")
    return np.take_along_axis(born, order, -1), np.take_along_axis(weights, order, -1)


def result_of(batch: core.Job, is_flat: bool, request: Request | None) -> Result:
    """Return the result of the rows that the engine has done."""
    rows = np.arange(0, batch.done, batch.every) if batch.records else None
    records = {
        name: values[: -(-batch.done // batch.every)]
        for record in batch.records
        for name, values in record.fields.items()
    }
    if "born" in records:
        born, weights = oldest_first(records["born"], records["weights"])
        most = np.count_nonzero(born, axis=-1).max(initial=0)
        records.update(born=born[..., :most], weights=weights[..., :most])
    outputs = 0 if is_flat else slice(None)
    if request:
        axes = ["stream"] * (batch.losses.ndim - 1) + ["column"] * (not is_flat)
        records |= request.fields(batch.reports[: batch.done, ..., outputs, :], batch.owners, axes)
    predictions = batch.predictions[: batch.done, ..., outputs]
    blind = min(batch.blind, batch.done)
    return Result(
        predictions, batch.losses[: batch.done], blind=blind, recorded_rows=rows, **records
    )


def framed(result: Result, source: frames.Argument) -> Result:
    """Return the result with series and frames like `source`, if that was one."""
    if source.library is None:
        return result
    fields = {
        "predictions": source.rows_like(result.predictions, "prediction"),
        "losses": source.rows_like(result.losses, "loss"),
    }
    for name in _TABULAR:
        if (values := getattr(result, name)) is not None:
            fields[name] = source.rows_like(values, name, result.recorded_rows)
    if result.low is not None:
        fields |= {name: source.rows_like(getattr(result, name), name) for name in BAND}
    if result.changes is not None and frames.is_frame(fields["predictions"]):
        fields["changes"] = _in_callers_order(result.changes, source)
    return dataclasses.replace(result, **fields)


def _in_callers_order(changes: Changes, source: frames.Argument) -> Changes:
    changes = changes.copy()
    if "column" in (changes.dtype.names or ()) and source.order:
        changes["column"] = np.take(source.order, changes["column"])
    return changes


def _frame_of(result: Result, library: str | None) -> Any:
    source = frames.read_rows("losses", result.losses)
    predictions = _flattened("prediction", result.predictions)
    columns: dict[str, Any] = predictions | _flattened("loss", result.losses)
    for name in BAND if result.low is not None else ():
        columns |= _flattened(name, getattr(result, name))
    if result.changes is not None:
        is_alarm = np.zeros(np.shape(result.predictions), bool)
        axes = (name for name in result.changes.dtype.names or () if name != "start")
        is_alarm[tuple(result.changes[name] for name in axes)] = True
        titles = (title.replace("prediction", "change", 1) for title in predictions)
        columns |= zip(titles, is_alarm.reshape(-1, len(predictions)).T, strict=True)
    for name in _TABULAR:
        if (recorded := getattr(result, name)) is not None:
            for title, values in _flattened(name, recorded).items():
                columns[title] = np.full(len(source.values), np.nan)
                columns[title][result.recorded_rows] = values
    if library is None and type(result.losses).__module__.startswith("pyarrow"):
        return frames.new_frame(columns, "pyarrow", None)
    if library is None and source.library is not None:
        return frames.new_frame(columns, source.library, source.index)
    library = library or "pandas"
    require(library, extra=library)
    return frames.new_frame(columns, library, source.index if library == "pandas" else None)


def _flattened(name: str, field: Any) -> dict[str, Floats]:
    table = frames.read_rows(name, field)
    if np.ndim(table.values) == 1:
        return {name: np.asarray(table.values)}
    if table.values.ndim == 3:  # by row, copy and coordinate
        copies = (frames.numbered(f"{name}_{k}", own) for k, own in enumerate(field.swapaxes(0, 1)))
        return {title: values for own in copies for title, values in own.items()}
    if table.columns is None or list(table.columns) == list(frames.numbered(name, table.values)):
        return frames.numbered(name, table.values)
    titles = (f"{name}_{column}" for column in table.columns)
    return dict(zip(titles, table.values.T, strict=True))
