"""Many copies of a model that advance together."""

import contextlib
import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.atomic import replacing
from .._base.attributes import overridable
from .._base.description import VERSION, public_name, rebuild
from .._base.typing import Floats, State
from .._checkpoint import codec
from .._checkpoint.groups import Many, Stack
from .._checkpoint.migrations import migrated
from .._engine import core
from .._io import arrays, frames
from .._models.conversion import NOT_GIVEN
from .._models.model import DEFAULT_MEMORY_LIMIT, Model
from .._models.pointers import BankPointers, pointers_to_bank
from .._models.reports import request_of
from .._models.result import Result
from .._models.running import recording
from . import lanes, members, names
from .bank_rows import in_callers_order, read_run, tick_rows

# Roughly what a model's Python objects and the padding of its buffers take. `_bytes_after` is
# closer, but it would refuse some banks that the first release accepts.
_OVERHEAD_BYTES = 10_000


class Bank(core.Bank):
    """Independent copies of a model, each with a stream of its own, that advance in one call.

    Use it for simulated paths, or for the columns of a wide table. `predict`, `update` and `step`
    take a tick, which is a row for each copy, and `run` takes many ticks. `len(bank)` counts the
    copies. Between ticks, ask a copy for the rest, as in `bank[i].interval(x)`. A copy's bits are
    the same by `step` or `run`, in any chunks, across saving, and whatever the other copies are.

    **Lanes.** With `lockstep=True`, `Single` and `AFLH` over `OGD`, `ONS` or `Ridge`, with a
    built-in loss, run with a copy in each SIMD lane, which is several times faster. That rules out
    `vovk_bound`, `intervals=True` and `on_missing="skip"`. Models given as a list must have the
    same settings and round, and no attributes of yours. All others run in a loop, with the bits
    and about the speed of separate models.

    **Failures.** All rows are checked first, so a bad one changes no copy. A copy that fails, as
    by diverging, learns no more in that call, and the others finish. The first exception is then
    raised. Its `copies` lists those that failed, and its `result` is what the call would have
    returned, with NaN for them. A diverged copy raises again in every later call: call
    `bank[i].reset()`, or under `lockstep=True` go on with the exception's `result`. In lanes, the
    rounds that it missed still count.

    Args:
        model: the model to copy, in its present state. Or many models, whose rows have the same
            shapes, to hold a copy of each.
        copies: how many copies of the one model.
        lockstep: False gives the bits of separate models, and `bank[i]` is copy i itself. True
            gives the same results up to rounding, and `bank[i]` is a snapshot.
        memory_limit: the bytes that the copies may take in all. In a loop it holds at the start,
            and each copy then grows under its own limit. In lanes it always holds, but growing
            lanes briefly keep their old state too, so the peak can be twice as much.

    Examples:
        >>> halfway = ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1)
        >>> bank = ff.Bank(halfway, 3, lockstep=True)
        >>> bank.step([2.0, 4.0, -6.0]).tolist(), bank.predict().tolist()
        ([0.0, 0.0, 0.0], [1.0, 2.0, -3.0])
    """

    _models: tuple[Model, ...]  # the copies, or for copies in lanes one model with their settings
    _options: dict[str, Any]
    _labels: names.Labels

    def __init__(
        self,
        model: Model | Iterable[Model],
        copies: int | None = None,
        *,
        lockstep: bool = False,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        if self._copies is not None:
            raise TypeError("a bank's models cannot be replaced")
        models, each = _originals(model, copies)
        self._configure(lockstep=lockstep, memory_limit=memory_limit)
        if lockstep and (state := lanes.joint_state(models)) is not None:
            self._hold_in_lanes(models[0].copy(), len(models) * each, state)
            return
        used = sum(_OVERHEAD_BYTES + (m._mixer.store.used if m._row_shape else 0) for m in models)
        self._limit().check(each * int(used), f"a bank of {len(models) * each:,} copies")
        self._hold([original.copy() for original in models for _ in range(each)])

    def run(
        self,
        X: ArrayLike = NOT_GIVEN,
        Y: ArrayLike = NOT_GIVEN,
        *,
        weight: ArrayLike = 1.0,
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
        model, dim = self._models[0], members.known_dim(self._models)
        given = model._split("run", [part for part in (X, Y) if part is not NOT_GIVEN])
        request = request_of([own._settings for own in self._models], level)
        rows, tables = read_run(self._models, len(self), dim, *given, weight)
        labels = names.labels_after_run(self._labels, tables)
        threads = members.thread_count(threads, len(rows.y) * len(self), self._models)
        batch = core.BankBatch(rows.x, rows.y, rows.weights, *recording(record, every), threads)
        table = rows.y if rows.x is None else rows.x
        dim = dim or model._dim_of("Y" if rows.x is None else "X", table.shape[2:])
        bank = self if len(table) else self._or_blank(dim)  # A run without rows sets no dimension.
        try:
            with members.sized_to(bank._models, dim):
                return rows.result(batch, lambda: bank._run(batch), progress, request)
        finally:
            if batch.done:
                self._labels = labels
                names.name_columns(rows.named, self._models)

    @overridable
    def coef(self) -> Floats:
        """Each copy's `Model.coef`, as a new array of shape (copies, coefficients)."""
        if (coef := self._read_coef()) is not None:
            return coef
        rows = [model.coef for model in self._models]
        if len({len(row) for row in rows}) > 1:
            raise ValueError("the copies have a coef of different sizes: read each bank[i].coef")
        return np.array(rows)

    @overridable
    def intercept(self) -> Floats:
        """Each copy's intercept, in the shape (copies,). It is 0 in a model that has none."""
        if (fields := self._read("coef")) is not None:
            return fields.get("intercept", np.zeros(len(self))).copy()
        return np.array([getattr(model, "intercept", 0.0) for model in self._models])

    @overridable
    def window(self) -> Floats:
        """Each copy's `Model.window`, in the shape (copies,)."""
        if (fields := self._read("window")) is not None:
            return fields["window"]
        return np.array([model.window for model in self._models])

    @overridable
    def ctypes(self) -> BankPointers:
        """A tick of all copies, and their `coef`, as C functions that a numba loop can call."""
        return pointers_to_bank(self)

    def reset(self) -> None:
        """Have every copy forget all rows, and keep its settings.

        Examples:
            >>> bank = ff.Bank(ff.Tracker(), 2)
            >>> bank.update([1.0, 2.0])
            >>> bank.reset()
            >>> bank[0].rounds
            0
        """
        for model in self._models:
            model.reset()
        if self._is_in_lanes:
            self._hold_in_lanes(self._models[0], len(self), members.stack_of(self._models[0]).state)
        self._labels = {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint to `path` for `fastflh.load`. A failure leaves an older file whole.

        Examples:
            >>> ff.Bank(ff.Tracker(), 3).save("bank.flh")
            >>> len(ff.load("bank.flh"))
            3
        """
        stacks: Iterable[Stack] = map(members.stack_of, self._models)
        if self._is_in_lanes:
            stacks = [Stack(self._models[0], len(self), self._dump(0, len(self)))]
        with replacing(path) as file:
            codec.write_many(self, self._options, names.as_notes(self._labels), stacks, file)

    def __len__(self) -> int:
        return self._copies.count

    def __getitem__(self, index: int) -> Model:
        try:
            places: Any = range(len(self))[index]
        except (IndexError, TypeError) as error:
            raise type(error)(f"a bank of {len(self)} copies has no copy {index!r:.60}") from None
        if not self._options["lockstep"]:
            return self._models[index]
        return self._snapshot(places) if type(places) is int else tuple(map(self._snapshot, places))  # type: ignore[return-value]

    def __iter__(self) -> Iterator[Model]:
        if self._options["lockstep"]:
            return map(self._snapshot, range(len(self)))
        return iter(self._models)

    def __repr__(self) -> str:
        first = self._models[0]
        shown = f"{first!r}, {len(self)}"
        if any(
            (type(own), own._settings) != (type(first), first._settings) for own in self._models
        ):
            shown = f"[{first!r}, and {len(self) - 1} more]"
        return f"{type(self).__name__}({shown}{', lockstep=True' * self._options['lockstep']})"

    # Holding the copies

    def _configure(
        self, *, lockstep: bool = False, memory_limit: int = DEFAULT_MEMORY_LIMIT
    ) -> None:
        self._options = {
            "lockstep": checks.flag("lockstep", lockstep),
            "memory_limit": int(checks.number("memory_limit", memory_limit, 1)),
        }
        self._labels = {}

    def _limit(self) -> core.Store:
        return core.Store(self._options["memory_limit"], "fewer copies")

    def _hold(self, models: Sequence[Model]) -> None:
        self._models = tuple(models)
        self._install(core.SeparateCopies(models))

    def _hold_in_lanes(self, model: Model, count: int, state: State) -> None:
        model._resize(model._dim)  # Only its settings count, and a new model is quick to copy.
        self._install(lanes.in_lanes(model, count, state, self._limit()))
        self._models = (model,)

    @property
    def _is_in_lanes(self) -> bool:
        return isinstance(self._copies, core.LaneCopies)

    def _or_blank(self, dim: int) -> "Bank":
        """Return this bank or, if copies have no dimension yet, another in which they have this."""
        if all(model._row_shape for model in self._models):
            return self
        return Bank([model._or_blank(dim) for model in self._models], **self._options)

    def _snapshot(self, index: int) -> Model:
        if not self._is_in_lanes:
            return self._models[index].copy()
        model = self._models[0].copy()
        model._restore({name: array[0] for name, array in self._dump(index, index + 1).items()})
        return model

    # Storing

    def __copy__(self) -> "Bank":
        # Two banks that shared their models would advance each other.
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        kind = public_name(type(self)) or type(self)
        attributes = {name: value for name, value in vars(self).items() if name != "_models"}
        in_lanes = [(VERSION, self._dump(0, len(self)))] if self._is_in_lanes else []
        return rebuild, (VERSION, kind, None), (self._models, attributes, *in_lanes)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        models, attributes, *in_lanes = state
        self._configure()  # The first release's pickles have no options.
        vars(self).update(attributes)
        if in_lanes:
            self._restore_lanes(models[0], *in_lanes[0])
        else:
            self._hold(models)

    def _restore_lanes(self, model: Model, version: int, state: State) -> None:
        kind = public_name(model._library_class()) or ""
        state = migrated(version, kind, model._settings, state)
        self._hold_in_lanes(model, len(state["rounds"]), state)

    @classmethod
    def _loaded(cls, stored: Many) -> "Bank":
        bank = cls.__new__(cls)
        bank._configure(**stored.settings)
        bank._labels = names.from_notes(stored.notes)
        first, *others = stored.groups
        if bank._options["lockstep"] and not others:
            model = first.model(0)
            if lanes.has_lanes(model) and lanes.are_in_lockstep(first.state):
                bank._restore_lanes(model, stored.version, first.state)
                return bank
        bank._hold(members.alike(stored.models()))
        return bank

    # The engine calls this with a tick's arguments that it cannot read as they are.

    def _converted(self, method: str, given: tuple[Any, ...], weight: Any) -> Floats:
        titles = ("X",) if method == "predict" else ("X", "y")[-len(given) :]
        arguments = dict(zip(titles, given, strict=False), weight=weight)
        frames.check_aligned(**arguments)
        names.check_tick(self._labels, arguments)
        model, dim = self._models[0], members.known_dim(self._models)
        if method == "predict" and len(given) != model._has_features:
            return np.asarray(model.predict(*given))  # which explains the mistake
        if not given and method == "predict":
            return np.array(np.broadcast_arrays(*(own.predict() for own in self._models)))
        x, y = (given[0], NOT_GIVEN) if method == "predict" else model._split(method, list(given))
        named = names.read_features("y" if x is NOT_GIVEN else "X", given[0], self._models)
        copies, nulls = len(self), members.allow_gaps(self._models)
        with named.naming_errors(), contextlib.ExitStack() as stack:
            table = arrays.as_numbers(named.name, named.values, nulls=nulls)
            dim = dim or model._dim_of(named.name, table.shape[1:])
            if method == "predict":
                return core.Bank.predict(self._or_blank(dim), tick_rows("X", table, copies, dim))
            stack.enter_context(members.sized_to(self._models, dim))
            shape = model._row_shape
            rows = [tick_rows(named.name, table, copies, shape.inputs or shape.observed)]
            if x is not NOT_GIVEN:
                labels = arrays.as_numbers("y", frames.read_rows("y", y).values, nulls=nulls)
                rows.append(tick_rows("y", labels, copies, 1))
            weights = arrays.as_weights(weight, copies)
            try:
                points = core.Bank.step(self, *rows, weight=1.0 if weights is None else weights)
            except BaseException as error:
                if "result" in vars(error):  # The other copies have learned the row.
                    names.name_columns(named, self._models)
                    vars(error)["result"] = in_callers_order(vars(error)["result"], named)
                raise
        names.name_columns(named, self._models)
        return in_callers_order(points, named)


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
