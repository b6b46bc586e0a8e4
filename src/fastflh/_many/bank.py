"""Many copies of a model that advance together."""

import copy
import os
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.atomic import replacing
from .._base.typing import Floats, Ints
from .._checkpoint import codec
from .._engine import drive
from .._models.conversion import NOT_GIVEN, split
from .._models.in_lanes import InLanes, obstacle
from .._models.in_loop import InLoop
from .._models.model import DEFAULT_MEMORY_LIMIT, Model
from .._models.pointers import BankPointers, pointers_to_bank
from .._models.reports import request_of
from .._models.result import Result
from .._models.running import recording
from .._models.sizing import all_sized, dim_for, or_blank, sized_to
from . import bank_ticks, members, names
from .bank_rows import as_mask, as_places, read_run
from .holder import Holder
from .lane_copy import LaneCopy


class Bank(Holder):
    """Independent copies of a model, each with a stream of its own, that advance in one call.

    Use it for simulated paths, or for the columns of a wide table. `predict`, `update` and `step`
    take a tick, which is a row for each copy, and `run` takes many ticks. `len(bank)` counts the
    copies, and `bank[i]` is copy i, to ask for the rest or to change. A copy's bits are the same by
    `step` or `run`, in any chunks, across saving, and whatever the other copies are or get.

    **Lanes.** `Single` and `AFLH` over `OGD`, `ONS` or `Ridge`, with a built-in loss, run with a
    copy in each SIMD lane, which is several times faster. That rules out `vovk_bound`,
    `intervals=True` and attributes of yours. The copies may differ in their state, their learner's
    numbers and `zeta`. All other models run in a loop, at about the speed of separate models.
    `in_lanes` tells which, and the repr says why. In lanes, each use of `bank[i]` costs about 0.1
    ms, and it takes no tickets, times or compiled callers.

    **Failures.** All rows are checked first, so a bad one changes no copy. A copy that fails, as
    by diverging, learns no more in that call, and the others finish. The first exception is then
    raised. Its `copies` lists those that failed, and its `result` is what the call would have
    returned, with NaN for them. A diverged copy raises again whenever it gets a row, so call
    `bank.reset(where=error.copies)`.

    Args:
        model: the model to copy, in its present state. Or many models, whose rows have the same
            shapes, to hold a copy of each.
        copies: how many copies of the one model.
        lockstep: use lanes where the models allow it. They agree with separate models up to
            rounding. False gives the very bits of separate models.
        memory_limit: the bytes that the copies may take in all. Growing lanes briefly keep their
            old state too, so the peak can be twice as much.

    Examples:
        >>> halfway = ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1)
        >>> bank = ff.Bank(halfway, 3)
        >>> bank.step([2.0, 4.0, -6.0]).tolist(), bank.predict().tolist()
        ([0.0, 0.0, 0.0], [1.0, 2.0, -3.0])
    """

    _predict_converted = bank_ticks.predict
    _step_converted = bank_ticks.step

    def __init__(
        self,
        model: Model | Iterable[Model],
        copies: int | None = None,
        *,
        lockstep: bool = True,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        if self._copies is not None:
            raise TypeError("a bank's models cannot be replaced")
        models, each = _originals(model, copies)
        self._configure(memory_limit)
        form = InLanes if checks.flag("lockstep", lockstep) and not obstacle(models) else InLoop
        self._hold(form.copying(models, self._limit(), each))

    def run(
        self,
        X: ArrayLike = NOT_GIVEN,
        Y: ArrayLike = NOT_GIVEN,
        *,
        weight: ArrayLike = 1.0,
        where: ArrayLike | None = None,
        record: str | Iterable[str] = (),
        every: int = 1,
        threads: int | None = None,
        progress: bool = False,
        level: float | None = None,
    ) -> Result:
        """Step all copies through many rows: `run(X, Y)`, or `run(Y)` without features.

        The columns of a shared frame `X` are matched by name to the first copy that has `columns`.
        Where a frame has a column for each copy, the bank keeps those names until `reset`, and
        later runs must have the same names in the same order. Weights or a tick's pandas index
        that have them in another order are refused too.

        `record`, `every` and `progress` are as in `Model.run`.

        Args:
            X: (rows, copies, dim), or (rows, dim) if all copies share it. If dim is 1, also
                (rows, copies). In lanes, `Ridge` copies that have always shared `X` and the
                weights share the work on their matrices too.
            Y: (rows, copies), or without features also (rows, copies, dim).
            weight: one number, or (rows,), (1, copies) or (rows, copies).
            where: a boolean mask of shape (rows, copies), as in `step`. A `delay` counts a copy's
                own rows.
            threads: how many share the copies. No result depends on it. The default is one for each
                20,000 rows over all copies, up to one per CPU, or one if a model calls Python.
            level: that of the intervals, 0.9 by default. All copies must have intervals.

        Returns:
            A `Result` whose arrays have rows on their first axis, and copies on their second. After
            Ctrl-C, all copies have done the same rows, which are the exception's `result`.

        Examples:
            >>> bank = ff.Bank(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1), 2)
            >>> bank.run([[2.0, 4.0], [3.0, 0.0], [0.0, 0.0]]).predictions.tolist()
            [[0.0, 0.0], [1.0, 2.0], [2.0, 1.0]]
        """
        given = split(self._models[0], "run", X, Y)
        request = request_of([own.settings for own in self._models], level)
        rows, tables = read_run(self._models, len(self), *given, weight, where)
        labels = names.labels_after_run(self._labels, tables)
        threads = members.thread_count(threads, len(rows.y) * len(self), self._models)
        mask = as_mask(where, len(rows.y), len(self))
        batch = drive.BankBatch(
            rows.x, rows.y, rows.weights, *recording(record, every), threads, where=mask
        )
        table = rows.y if rows.x is None else rows.x
        dim = dim_for(self._models, "Y" if rows.x is None else "X", table.shape[2:])
        bank = self if len(table) else self._or_blank(dim)  # A run without rows sets no dimension.
        try:
            with sized_to(bank._models, dim):
                return rows.result(batch, lambda: bank._run(batch), progress, request)
        finally:
            if batch.done:
                self._labels = labels
                names.name_columns(rows.named, self._models)

    def std(self, X: ArrayLike) -> Floats:
        """Return each copy's `Model.std`. `X` and the result have the shapes of `predict`'s.

        Examples:
            >>> bank = ff.Bank(ff.Single(ff.Ridge(reg=1e-9), ff.SquaredError(), 1), 2)
            >>> result = bank.run([1.0, 1.0], [[4.0, 0.0], [10.0, 2.0]])
            >>> bank.std([[[1.0], [2.0]]]).round(6).tolist()
            [[3.0, 6.0], [1.0, 2.0]]
        """
        for model in self._models:
            model._require_covariance("std", TypeError)
        return np.sqrt(bank_ticks.ask(self, X, asks_variance=True))

    @property
    def covariance(self) -> Floats:
        """Each copy's `Model.covariance`, in the shape (copies, dim, dim)."""
        for model in self._models:
            model._require_covariance("a covariance", AttributeError)
        return self._alone(self._held.covariances)

    @property
    def in_lanes(self) -> bool:
        """Whether the copies are in SIMD lanes. If they are not, the repr says why."""
        return isinstance(self._held, InLanes)

    @property
    def coef(self) -> Floats:
        """Each copy's `Model.coef`, as a new array of shape (copies, coefficients)."""
        if (coef := self._read_coef()) is not None:
            return coef
        rows = [model.coef for model in all_sized(self._models)]
        if len({len(row) for row in rows}) > 1:
            raise ValueError("the copies have a coef of different sizes: read each bank[i].coef")
        return np.array(rows)

    @property
    def intercept(self) -> Floats:
        """Each copy's intercept, in the shape (copies,). It is 0 in a model that has none."""
        if (fields := self._read("coef")) is not None:
            return fields.get("intercept", np.zeros(len(self))).copy()
        return np.array([getattr(model, "intercept", 0.0) for model in self._models])

    @property
    def window(self) -> Floats:
        """Each copy's `Model.window`, in the shape (copies,)."""
        if (fields := self._read("window")) is not None:
            return fields["window"]
        return np.array([model.window for model in self._models])

    @property
    def ctypes(self) -> BankPointers:
        """A tick of all copies, and their `coef`, as C functions."""
        return pointers_to_bank(self)

    def reset(self, where: ArrayLike | None = None, *, to: Model | None = None) -> None:
        """Have copies forget all rows, and keep their settings. An error changes no copy.

        Args:
            where: a boolean mask of shape (copies,), or indices, if only some are to forget. They
                keep the dimension and the column names, which belong to the whole bank.
            to: a model whose state they take, such as a prior that was fitted on history. It may
                differ from them in its `zeta`, and in the numbers of `OGD`, `ONS`, `Ridge` or
                `VAW`, but not in what its state means. For FLH on 16 or more features, that
                includes `reg`.

        Examples:
            >>> bank = ff.Bank(ff.Tracker(), 3)
            >>> bank.update([1.0, 2.0, 3.0])
            >>> bank.reset(where=[0, 2])
            >>> [model.rounds for model in bank]
            [0, 1, 0]
        """
        if to is None and self._try_reset(where):
            return
        if where is None and to is None:
            self._alone(self._held.reset_all)
            self._labels = {}
            return
        names.check_tick(self._labels, {"where": where})
        places = np.arange(len(self)) if where is None else as_places("where", where, len(self))
        if to is None:
            self._alone(self._held.reset, places)
        else:
            self._reset_to(places, members.require_model(to, "reset's to="))

    def _reset_to(self, places: Ints, source: Model) -> None:
        models = [source, *self._models]
        if source._has_features == models[1]._has_features:
            shapes = [model._row_shape for model in models if model._row_shape]
            members.require_same("the shape of a row", shapes, "to= and the copies")
        columns = [model.columns for model in models if "columns" in model._notes]
        members.require_same("their columns", columns, "to= and the copies")
        self._alone(self._held.reset_to, places, source)
        for model in self._models if source.columns and len(places) else ():
            model._notes["columns"] = list(columns[0] or ())

    def take(self, indices: ArrayLike) -> "Bank":
        """Return a new bank with a copy of each of these copies, for resampling or rollouts.

        Args:
            indices: which may repeat, or a boolean mask of shape (copies,).

        Examples:
            >>> bank = ff.Bank(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1), 2)
            >>> bank.update([2.0, 4.0])
            >>> bank.take([1, 1, 0]).predict().tolist()
            [2.0, 2.0, 1.0]
        """
        names.check_tick(self._labels, {"indices": indices})
        places = as_places("indices", indices, len(self))
        if not len(places):
            raise ValueError("a bank needs at least one copy")
        bank = type(self).__new__(type(self))
        vars(bank).update(copy.deepcopy(self._attributes()), _labels={})
        held: Any = self._alone(self._held.take, places, self._limit())
        bank._hold(held)
        return bank

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint to `path` for `fastflh.load`. A failure leaves an older file whole.

        Examples:
            >>> ff.Bank(ff.Tracker(), 3).save("bank.flh")
            >>> len(ff.load("bank.flh"))
            3
        """
        options = {"lockstep": self.in_lanes, **self._options}
        with replacing(path) as file:
            codec.write_many(self, options, names.as_notes(self._labels), self._stacks(), file)

    def __len__(self) -> int:
        return self._copies.count

    def __getitem__(self, index: int) -> Model:
        try:
            places: Any = range(len(self))[index]
        except (IndexError, TypeError) as error:
            raise type(error)(f"a bank of {len(self)} copies has no copy {index!r:.60}") from None
        return self._copy(places) if type(places) is int else tuple(map(self._copy, places))  # type: ignore[return-value]

    def __iter__(self) -> Iterator[Model]:
        return map(self._copy, range(len(self)))

    def __repr__(self) -> str:
        shown = f"{self[0]!r}, {len(self)}"
        if not self._held.are_identical():
            shown = f"[{self[0]!r}, and {len(self) - 1} more]"
        if self.in_lanes:
            return f"{type(self).__name__}({shown})"
        if reason := obstacle(self._models):
            return f"{type(self).__name__}({shown})  # in a loop: {reason}"
        return f"{type(self).__name__}({shown}, lockstep=False)"

    def _copy(self, place: int) -> Model:
        if isinstance(self._held, InLanes):
            return cast(Model, LaneCopy(self, self._held, place))
        return self._models[place]

    def _or_blank(self, dim: int) -> "Bank":
        """Return this bank or, if copies have no dimension yet, another in which they have this."""
        if all(model._row_shape for model in self._models):
            return self
        return Bank([or_blank(model, dim) for model in self._models], **self._options)


def _originals(model: object, copies: int | None) -> tuple[list[Model], int]:
    """Return the models that a bank is to copy, and how many times each."""
    if not isinstance(model, Iterable) or isinstance(model, str):
        models = [members.require_model(model, "bank")]
        if copies is None:
            raise TypeError("a bank of one model needs a number of copies")
        return models, checks.count("copies", copies)
    if copies is not None:
        raise TypeError("a bank of many models holds one copy of each, so leave out copies")
    models = members.alike([members.require_model(each, "bank") for each in model])
    members.require_same("their columns", [own.columns for own in models if own.columns])
    return models, 1
