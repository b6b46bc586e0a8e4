"""What a model reports."""

import dataclasses
from typing import Any, Literal

import numpy as np

from .._base import checks
from .._base.description import Described
from .._base.extras import require
from .._base.typing import Floats, Ints
from .._engine import drive
from .._io import frames
from .reports import BAND, Changes, Request

# The recorded fields that have one number, or one for each coefficient, and so fit in a frame.
_TABULAR = ("coef", "intercept", "window")


@dataclasses.dataclass(frozen=True, eq=False)
class Experts(Described):
    """The live experts of a model, oldest first, as `Model.experts` returns them.

    `len(experts)` counts them.

    Attributes:
        born: (experts,). The first round of each, counted from 1.
        weight: (experts,). The share of each in the next prediction. They sum to 1.

    Examples:
        The expert that is born for round t enters with the share 1 / t.

        >>> model = ff.FLH(ff.OGD(step=0.1), ff.SquaredDistance(), 1)
        >>> model.update(5.0)
        >>> experts = model.experts()
        >>> experts.born.tolist(), experts.weight.round(6).tolist()
        ([1, 2], [0.5, 0.5])
    """

    born: Ints
    weight: Floats

    def __len__(self) -> int:
        return len(self.born)


@dataclasses.dataclass(frozen=True, eq=False)
class Forecast(Described):
    """The next rows of a series, as `Tracker.forecast` returns them.

    Each array has the shape (horizon,), or (horizon, dim) for several columns. Without
    `intervals=True`, the last three are None.

    Attributes:
        predictions: the forecast of each row.
        low: the lower end of each row's interval, which holds for that row and not the whole path.
        high: the upper end.
        scale: the expected absolute error of each forecast.

    Examples:
        >>> model = ff.Tracker(horizon=3, intervals=True)
        >>> result = model.run(ff.datasets.nile())
        >>> forecast = model.forecast()
        >>> (forecast.low < forecast.high).tolist()
        [True, True, True]
    """

    predictions: Floats
    low: Floats | None = None
    high: Floats | None = None
    scale: Floats | None = None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result(Described):
    """What `run` returns: a prediction and a loss for each row, and whatever else was asked for.

    A field that was not asked for is None. `intervals=True` gives `low` to `p_value`, in the shape
    of `predictions`. `record=` gives `recorded_rows` to `born`. A record is the state that made its
    row's prediction, so it holds nothing of that row's label.

    After a run over pandas or polars data, the fields are series or frames of that library, with
    the data's index and column names. `recorded_rows`, `weights`, `born` and `changes` stay arrays.
    A bank's result has a second axis for the copies, and what then has three axes stays an array.

    Attributes:
        predictions: (rows,) with features, and otherwise the shape of the labels. Each was made
            before its label. NaN where a missing feature was not imputed.
        losses: (rows,). Each row's loss, unweighted. NaN where the row was skipped.
        blind: how many of the first rows were predicted before the model had learned any label.
            A printed result leaves them out of its mean loss, but they stay in `losses`.
        blind_rows: in a panel's result, the rows of that kind of all keys, which it leaves out too.
        recorded_rows: (records,). The rows 0, `every`, 2 `every` and so on.
        coef: (records, coefficients). `Model.coef` at each of those rows.
        intercept: (records,). It comes with `coef`, in a model that has an intercept.
        window: (records,). `Model.window` at each of those rows.
        weights: (records, experts). The experts' shares, oldest first, padded with 0.
        born: (records, experts). The first round of each expert in `weights`, padded with 0.
        low: the lower end of each prediction's interval. At first it is -inf.
        high: the upper end. At first it is inf.
        scale: the expected absolute error of each prediction.
        p_value: each label's two-sided tail probability. It is below 1 - level when the label is
            outside its interval.
        changes: with `changes=True`, a record array of the alarms. `row` is where one was raised,
            and `start` where its change is thought to begin, which is negative if that was before
            this run. A bank's alarms also name the copy, as `stream`, and those of a model with
            several columns the `column`.

    Examples:
        >>> mean = ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
        >>> result = mean.run([2.0, 4.0, 7.0], record="coef", every=2)
        >>> result.predictions.tolist(), result.losses.tolist()
        ([0.0, 2.0, 3.0], [4.0, 4.0, 16.0])
        >>> result.recorded_rows.tolist(), result.coef.tolist()
        ([0, 2], [[0.0], [3.0]])
    """

    predictions: Floats
    losses: Floats
    _: dataclasses.KW_ONLY
    blind: int = 0
    blind_rows: Ints | None = None
    recorded_rows: Ints | None = None
    coef: Floats | None = None
    intercept: Floats | None = None
    window: Floats | None = None
    weights: Floats | None = None
    born: Ints | None = None
    low: Floats | None = None
    high: Floats | None = None
    scale: Floats | None = None
    p_value: Floats | None = None
    changes: Changes | None = None

    @property
    def skipped(self) -> int:
        """The number of rows that were not learned, because a value was missing."""
        return int(np.count_nonzero(np.isnan(np.asarray(self.losses))))

    def to_frame(self, *, library: Literal["pandas", "polars"] | None = None) -> Any:
        """Return one table, with a row for each row of the run.

        Its columns are the prediction, the loss, any intervals, `change`, which is true at each
        alarm, and any recorded coef, intercept and window. Rows that were not recorded have NaN.

        Args:
            library: "pandas" or "polars". The default is that of the run's data, or else pandas.

        Examples:
            >>> result = ff.Tracker().run([1.0, 2.0, 3.0], record="window")
            >>> result.to_frame().columns.tolist()
            ['prediction', 'loss', 'window']
        """
        if library is not None:
            checks.choice("library", library, ("pandas", "polars"))
        return _frame_of(self, library)

    def __repr__(self) -> str:
        losses = np.asarray(self.losses)
        facts = [f"{len(losses):,} rows"]
        if self.skipped:
            facts.append(f"{self.skipped:,} skipped")
        blind = slice(self.blind) if self.blind_rows is None else self.blind_rows
        if not np.isnan(sighted := np.delete(losses, blind, axis=0)).all():
            facts.append(f"mean loss {np.nanmean(sighted):.6g}")
        if left_out := np.count_nonzero(~np.isnan(losses[blind])):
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


def result_of(batch: drive.Job, is_flat: bool, request: Request | None) -> Result:
    """Return the result of the rows that the engine has done."""
    rows = np.arange(0, batch.done, batch.every) if batch.records else None
    fields = batch.records.fields if batch.records else {}
    records = {name: values[: -(-batch.done // batch.every)] for name, values in fields.items()}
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
