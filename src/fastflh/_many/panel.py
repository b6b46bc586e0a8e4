"""A model for each key of a long table."""

import contextlib
import copy
import dataclasses
import os
import threading
from collections.abc import Hashable, Iterable, Iterator, KeysView, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.atomic import replacing
from .._base.description import reduce_blank
from .._base.typing import Floats, Ints
from .._checkpoint import codec
from .._checkpoint.groups import Many
from .._engine import drive
from .._io import arrays, frames
from .._models import dated
from .._models.conversion import NOT_GIVEN, as_numbers, check_features_given, reading_run
from .._models.loading import models_in
from .._models.model import Model
from .._models.reports import request_of
from .._models.result import Result
from .._models.sizing import dim_for, known_dim, or_blank, sized_to
from .._models.timing import Timing, timing_of
from . import keys, members, names
from .blind import blind_rows
from .budget import Budget


class Panel:
    """A copy of a model for each key of a long table, made when that key first comes.

    Keys may come late, go quiet and differ in length. Each key's results are those of a model that
    has had its rows alone, to the bit. `panel[key]` is that model, and `len`, `in` and iteration
    work as for a dict. All keys match named rows to the same columns.

    A key is text, a number, a time, or a tuple of those. A missing key is an error. A time is the
    same key from Python, numpy, pandas and polars:

    | Given | The key |
    |---|---|
    | A date | the `datetime` of its midnight. `panel[date]` finds it |
    | A time with a zone | the `datetime` in UTC, so a repeated hour gives two keys |
    | A time without a zone | a `datetime` without one, which differs from all that have one |
    | A duration | a `timedelta` |
    | A time finer than a microsecond | refused. Round it, or use integers |
    | A pandas `Period` | itself, which differs from its first day |

    Args:
        model: what each key starts from, in its present state.
        memory_limit: the bytes that all the keys' models may take together. The default is the
            model's own limit, to which each key is held in any case.

    Examples:
        >>> panel = ff.Panel(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1))
        >>> result = panel.run([2.0, 8.0, 4.0], by=["gold", "oil", "gold"])
        >>> panel.predict(by="oil"), panel["gold"].rounds
        (4.0, 2)
    """

    def __init__(self, model: Model, *, memory_limit: int | None = None) -> None:
        self._template = members.require_model(model, "panel").copy()
        limit = model.settings["memory_limit"] if memory_limit is None else memory_limit
        self._budget = Budget(int(checks.number("memory_limit", limit, 1)))
        self._models: dict[Hashable, Model] = {}
        self._key_columns: list[str] | None = None  # of the first `by` that had several
        self._lock = threading.Lock()

    def run(
        self,
        X: ArrayLike = NOT_GIVEN,
        y: ArrayLike = NOT_GIVEN,
        *,
        by: Any,
        weight: ArrayLike = 1.0,
        time: ArrayLike | None = None,
        known_at: ArrayLike | None = None,
        record: str | Iterable[str] = (),
        every: int = 1,
        threads: int | None = None,
        progress: bool = False,
        level: float | None = None,
    ) -> Result:
        """Step each row through its key's model: `run(X, y, by=keys)`, or `run(Y, by=keys)`.

        If keys fail, as by diverging, the others still finish. The first exception is then raised,
        with the failed `keys`, and a `result` that has NaN for what they did not learn.

        `weight`, `time`, `known_at`, `record`, `every`, `progress` and `level` are as in
        `Model.run`, and `threads` is as in `Bank.run`. Each key keeps its own time, so it learns a
        late label when a row of its own comes.

        Args:
            X: (rows, dim). Each key's rows must be in the order of time.
            y: (rows,), or without features also (rows, dim).
            by: a key for each row: a list, an array or a series, or a frame whose rows are the
                keys. A frame must have the same columns, in the same order, in every call. A tuple
                is always one key.

        Returns:
            A `Result` in the table's own order. The mean loss that it prints leaves out each key's
            predictions before any label, which are its `blind_rows`.

        Examples:
            >>> panel = ff.Panel(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1))
            >>> panel.run([2.0, 8.0, 4.0], by=["gold", "oil", "gold"]).predictions.tolist()
            [0.0, 0.0, 1.0]
        """
        frames.check_aligned(X=X, y=y, by=by, time=time, known_at=known_at)
        request = request_of([self._template.settings], level)
        with self._using(), reading_run(self._template, X, y, weight) as (template, rows):
            found, owners = self._read_keys(by, len(rows.y))
            threads = members.thread_count(threads, len(owners), [template])
            starts = {key: self._models.get(key, template) for key in found}
            has_times = rows.source.index is not None or dated.has_season(template)
            series = zip(
                starts.values(), keys.rows_of_each(owners) if has_times else (), strict=False
            )
            rows, calendars = dated.on_calendars(rows, time, list(series))
            slots = np.repeat(owners, rows.slots.counts) if rows.slots else owners
            options = *rows.recording(record, every), threads, slots
            batch = drive.BankBatch(rows.x, rows.y, rows.weights, *options)
            known = [self._models[key] for key in found if key in self._models]
            names.check_columns(rows.named, known)
            with sized_to(known, known_dim([template])):
                counts = dict(
                    zip(found, np.bincount(slots, minlength=len(found)).tolist(), strict=True)
                )
                is_new = np.array([not model.rounds for model in starts.values()], bool)
                times = None if calendars else time, known_at
                timing, waiting = self._set_times(batch, times, rows.y, starts)
                bills = self._budget.bills(counts, self._models, template, waiting)
                models = [self._models.get(key) or template.copy() for key in found]
                copies = drive.SeparateCopies(models or [template.copy()])
                try:
                    result = rows.result(
                        batch, lambda: batch.run(copies, found), progress, request, every
                    )
                finally:
                    if batch.started:
                        reached = slots[: batch.done].max(initial=-1) + 1
                        self._models.update(zip(found[:reached], models, strict=False))
                        self._budget.pay({key: bills[key] for key in bills if key in self._models})
                    if batch.done:
                        self._key_columns = self._key_columns or keys.column_names(by)
                    if batch.done and rows.named.columns is not None:
                        rows.named.name_columns(template._notes)
                        self._share_columns(template)
        dated.keep(models, calendars)
        delay = template.settings["delay"]
        blind = blind_rows(np.asarray(result.losses), owners, is_new, delay, timing)
        return dataclasses.replace(result, blind_rows=blind)

    def predict(self, x: ArrayLike = NOT_GIVEN, *, by: Any) -> Any:
        """Return the prediction of a key's model, or those of many keys, and change nothing.

        A key that has not come yet is not added, and gets the model that it would start from.

        Args:
            x: (dim,) for one key, or (rows, dim) for many. Leave it out without features.
            by: one key, or a key for each row as in `run`.

        Examples:
            >>> panel = ff.Panel(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1))
            >>> panel.update(8.0, by="oil")
            >>> panel.predict(by=["oil", "tin"]).tolist(), len(panel)
            ([4.0, 0.0], 1)
        """
        given = () if x is NOT_GIVEN else (x,)
        if not keys.are_many(by):
            model = self._models.get(self._checked(by), self._template)
            if self._template._notes:
                self._restore_columns(model)
            return model.predict(*given)
        check_features_given(self._template, "predict", bool(given))
        frames.check_aligned(x=x, by=by)
        return self._predict_rows(frames.read_rows("x", x, self._template.columns), by)

    def update(
        self, x: ArrayLike = NOT_GIVEN, y: ArrayLike = NOT_GIVEN, *, by: Any, weight: float = 1.0
    ) -> None:
        """Have one key's model learn a row: `update(x, y, by=key)`, or `update(y, by=key)`.

        `x`, `y` and `weight` are as in `Model.update`. A new key gets a new model.

        Examples:
            >>> panel = ff.Panel(ff.Regressor())
            >>> panel.update([1.0, 2.0], 3.0, by=("gold", "London"))
            >>> panel["gold", "London"].rounds
            1
        """
        self._tick("update", x, y, by, weight)

    def step(
        self, x: ArrayLike = NOT_GIVEN, y: ArrayLike = NOT_GIVEN, *, by: Any, weight: float = 1.0
    ) -> Any:
        """Predict one key's row, then learn it: `step(x, y, by=key)`, or `step(y, by=key)`.

        `x`, `y`, `weight` and the prediction that it returns are as in `Model.step`.

        Examples:
            >>> panel = ff.Panel(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1))
            >>> panel.step(8.0, by="oil"), panel.step(6.0, by="oil")
            (0.0, 4.0)
        """
        return self._tick("step", x, y, by, weight)

    def keys(self) -> KeysView[Any]:
        """Return the keys, in the order in which they first came.

        Examples:
            >>> panel = ff.Panel(ff.Tracker())
            >>> result = panel.run([2.0, 8.0, 4.0], by=["oil", "gold", "oil"])
            >>> list(panel.keys())
            ['oil', 'gold']
        """
        return self._models.keys()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint to `path` for `fastflh.load`. A failure leaves an older file whole.

        It holds keys that are text, `int`, `float`, `bool`, dates, datetimes, or tuples of those.
        For others, such as `datetime.time`, `timedelta`, `Decimal` and `IntEnum`, use `pickle`.

        Examples:
            >>> panel = ff.Panel(ff.Tracker())
            >>> panel.update(8.0, by="oil")
            >>> panel.save("panel.flh")
            >>> "oil" in ff.load("panel.flh")
            True
        """
        with self._using(), replacing(path) as file:
            self._write(file)

    def __len__(self) -> int:
        return len(self._models)

    def __getitem__(self, key: Any) -> Model:
        return self._models[keys.plain(key)]

    def __contains__(self, key: Any) -> bool:
        return keys.plain(key) in self._models

    def __iter__(self) -> Iterator[Any]:
        return iter(self._models)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._template!r}, with {len(self):,} keys>"

    def _set_times(
        self, batch: drive.Job, times: tuple[Any, Any], y: Floats, models: dict[Hashable, Model]
    ) -> tuple[Timing | None, dict[Hashable, int]]:
        """Give a batch any `time` and `known_at`. Return them, and how many rows wait, by key."""
        if all(given is None for given in times) or batch.owners is None:
            return None, {}
        own = dict(zip(models, keys.rows_of_each(batch.owners), strict=False))
        timing = timing_of(*times, y, [(models[key]._read_clock(), own[key]) for key in models])
        batch.set_times(*timing)
        return timing, {key: timing.most_waiting(own[key]) for key in models}

    def _tick(self, method: str, x: Any, y: Any, by: Any, weight: float) -> Any:
        given = [part for part in (x, y) if part is not NOT_GIVEN]
        key = self._checked(by)
        with self._using():
            model = self._models.get(key)
            if model is None:
                # Its size can depend on this row, so it learns before it is charged and kept.
                model = self._template.copy()
                prediction = getattr(model, method)(*given, weight=weight)
                self._budget.cover_row(key, model)
                self._models[key] = model
                if not self._template._row_shape:
                    self._template._resize(known_dim([model]))
            else:
                if not model._row_shape:  # It has been reset.
                    model._resize(known_dim([self._template]))
                if self._template._notes:
                    self._restore_columns(model)
                self._budget.cover_row(key, model)
                prediction = getattr(model, method)(*given, weight=weight)
            if "columns" in model._notes and "columns" not in self._template._notes:
                self._share_columns(model)
        return prediction

    def _share_columns(self, named: Model) -> None:
        """Have all keys match named rows to the columns that one has learned."""
        for model in (self._template, *self._models.values()):
            model._notes.setdefault("columns", list(named._notes["columns"]))

    def _restore_columns(self, model: Model) -> None:
        """A key that has been reset must not learn the columns anew, in some other order."""
        if "columns" not in model._notes and "columns" in self._template._notes:
            model._notes["columns"] = list(self._template._notes["columns"])

    def _read_keys(self, by: Any, rows: int) -> tuple[list[Hashable], Ints]:
        if (given := keys.column_names(by)) and self._key_columns not in (None, given):
            raise ValueError(
                f"the keys are made of the columns {self._key_columns!r:.200}, but by has "
                f"{given!r:.200}; use the same names in the same order"
            )
        found, owners = keys.read_keys(by, rows)
        self._require_text(found)
        return found, owners

    def _require_text(self, found: Iterable[Hashable]) -> None:
        """In a state of `fastflh run`, the number 2 would be a new key beside the text "2"."""
        for key in found if "run" in self._template._notes else ():
            parts = key if isinstance(key, tuple) else (key,)
            if not all(isinstance(part, str) for part in parts):
                raise TypeError(f"the keys of `fastflh run` are text, so give {key!r:.60} as text")

    def _predict_rows(self, named: frames.Argument, by: Any) -> Any:
        if self._template._has_features:
            with named.naming_errors():
                x = as_numbers(self._template, "x", named.values)
            dim = dim_for([self._template], "x", x.shape[1:])
            x = arrays.as_rows("x", x, dim)
        else:
            dim, x = known_dim([self._template]) or 1, np.empty((len(by), 0))
        template = or_blank(self._template, dim)
        found, owners = self._read_keys(by, len(x))
        # All the keys that have yet to come have one model, which can be locked only once.
        models, places = drive.factorized([self._models.get(key, template) for key in found])
        names.check_columns(named, models)
        batch = drive.BankBatch(x, None, None, (), 1, 1, places[owners])
        with named.naming_errors():
            batch.run(drive.SeparateCopies([or_blank(own, dim) for own in models or [template]]))
        flat = batch.predictions[:, 0] if template._row_shape.outputs == 1 else batch.predictions
        return named.rows_like(flat, "prediction")

    def _checked(self, by: Any) -> Hashable:
        if type(by) is str or (type(by) is int and "run" not in self._template._notes):
            return by
        key = keys.plain(by)
        if keys.are_many(key) or not isinstance(key, Hashable):
            raise TypeError(f"by must be one key, not {by!r:.80}; for many rows, call run")
        if keys.is_null(key):
            raise ValueError(f"by is {by!r}: {keys.NULL_KEY}")
        self._require_text([key])
        return key

    @contextlib.contextmanager
    def _using(self) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise RuntimeError(
                "the panel is busy, in another thread or in a call that has not returned"
            )
        try:
            yield
        finally:
            self._lock.release()

    # Storing

    def _write(self, file: BinaryIO) -> None:
        notes = {"keys": list(map(keys.spelled, self._models)), "by": self._key_columns}
        stacks = codec.stacks_of([self._template, *self._models.values()])
        codec.write_many(self, {"memory_limit": self._budget.limit}, notes, stacks, file)

    def __copy__(self) -> "Panel":
        # Two panels that shared their models would advance each other.
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        own = ("_template", "_budget", "_models", "_lock")
        attributes = {name: value for name, value in vars(self).items() if name not in own}
        state = self._template, self._budget.limit, dict(self._models), attributes
        return reduce_blank(self, state)

    def __setstate__(
        self, state: tuple[Model, int | None, Mapping[Any, Model], dict[str, Any]]
    ) -> None:
        template, limit, models, attributes = state
        Panel.__init__(self, template, memory_limit=limit)
        self._models.update(models)
        self._budget.adopt(self._models)
        vars(self).update(attributes)

    @classmethod
    def _of(
        cls, template: Model, models: Mapping[Any, Model], memory_limit: int | None = None
    ) -> "Panel":
        """Return a panel that holds these very models, by their keys."""
        panel = cls.__new__(cls)
        panel.__setstate__((template, memory_limit, models, {}))
        return panel

    @classmethod
    def _loaded(cls, stored: Many) -> "Panel":
        template, *models = models_in(stored)
        found = list(map(keys.unspelled, stored.notes.get("keys", ())))
        if (
            len(set(found)) != len(found)
            or len(found) != len(models)
            or any(map(keys.is_null, found))
        ):
            raise ValueError("it does not have one key for each model")
        if any(model._row_shape not in (None, template._row_shape) for model in models):
            raise ValueError("its models differ in the shape of a row")
        limit = stored.settings.get("memory_limit", 0)
        panel = cls._of(template, dict(zip(found, models, strict=True)), limit)
        panel._key_columns = names.stored(stored.notes, "by")
        return panel
