"""Running every model on every stream, on threads or on any executor."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import queue
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.progress import progress_bar, watcher
from .._io import arrays, frames
from .._models.model import Model
from .._models.result import Result
from ..streams import Sample, Stream
from .bank import Bank
from .members import usable_cpus

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# Tasks share one untouched copy of each model, which only one thread at a time may read.
_COPYING = threading.Lock()


class Outcome(NamedTuple):
    rows: int = 0
    skipped: int = 0
    total_loss: float = math.nan
    mean_loss: float = math.nan
    seconds: float = 0.0
    error: str = ""
    score: Any = math.nan


def sweep(
    models: Iterable[Model | Bank] | Mapping[Any, Model | Bank],
    streams: Iterable[Any] | Mapping[Any, Any],
    *,
    score: Callable[[Result, Any], Any] | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> np.recarray[Any, Any]:
    """Run a copy of every model, from its present state, on every stream, and tabulate the losses.

    A stream is one of three things. Workers make the last two themselves, a chunk at a time.

    - Its data: a tuple `(X, y)`, or without features `Y` as an array, list or frame.
    - An iterable of such chunks that can be read again, other than a list or tuple, such as any
      `streams.Stream`.
    - A function without arguments that returns an iterable of chunks. A generator can be read only
      once and cannot be pickled, so pass its function, with `functools.partial` for its arguments.

    A `Bank` in the list of models takes the tables of `Bank.run`, and each of its copies' rows
    counts as a row. If one copy fails, its whole pair does, since a mean over the others would
    flatter a setting that diverges. A bank that is not in a list is itself a list of models.

    Args:
        models: a list of models or banks, or a dict that names them.
        streams: a list of streams, or a dict that names them.
        score: `score(result, chunk)` measures something other than the loss, such as a profit. It
            returns a number, or an array that always has the same shape.
        threads: how many to use, by default one per CPU. No loss depends on it.
        executor: any `concurrent.futures.Executor`, in place of threads. It is left open. Each pair
            is one task, which holds the pickled model and stream. Dask runs a lost worker's tasks
            again, while `ProcessPoolExecutor` gives its unfinished pairs an `error`.
        progress: show a bar. It needs the `progress` extra.

    Returns:
        A numpy record array, which `pandas.DataFrame` and `polars.DataFrame` take. It has a row for
        each pair, ordered by model and then by stream.

        | Field | Content |
        |---|---|
        | `model`, `stream` | the key in the dict, or the position in the list |
        | `rows`, `skipped` | the rows of the finished chunks, and how many had a missing value |
        | `total_loss`, `mean_loss` | over the rows that were not skipped |
        | `seconds` | wall time in the model, without making the data |
        | `error` | empty, or why this pair failed. Its losses are then NaN, and others go on |
        | `score` | only with `score=`: its sum over the chunks |

    Examples:
        >>> models = [ff.Single(ff.OGD(step=step), ff.SquaredDistance(), 1) for step in (0.25, 0.5)]
        >>> ff.sweep(models, {"ones": [1.0, 1.0, 1.0]}).total_loss.tolist()  # 1 + 1/4 + 1/16, and 1
        [1.3125, 1.0]
    """
    if threads is not None and executor is not None:
        raise ValueError("give threads= or executor=, not both")
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise TypeError(f"executor must be an instance of an Executor, not {executor!r:.80}")
    if score is not None:
        checks.function("score", score)
    untouched = {name: _copy_of(model) for name, model in named("models", models).items()}
    if _is_one_stream(streams, untouched.values()):
        raise TypeError("streams must be a list or dict of streams; for one, write [stream]")
    sources = named("streams", streams)
    pairs = [(model, stream) for model in untouched for stream in sources]
    # Bound arguments are hidden from executors that look inside tuples, as Dask does.
    tasks = [functools.partial(_play, untouched[m], sources[s], score) for m, s in pairs]
    with (
        progress_bar(checks.flag("progress", progress), len(tasks), "run") as report,
        _threads(threads) if executor is None else contextlib.nullcontext(executor) as workers,
    ):
        return _table(pairs, _outcomes(workers, tasks, report), has_score=score is not None)


def _play(untouched: Model | Bank, stream: Any, score: Callable[..., Any] | None) -> Outcome:
    rows, skipped, total, seconds, first_row = 0, 0, 0.0, 0.0, 0
    scored = None
    try:
        with _COPYING:
            model = _copy_of(untouched)
        # The pairs are already spread over the CPUs.
        run: Any = functools.partial(model.run, threads=1) if isinstance(model, Bank) else model.run
        for chunk in chunks_of(stream):
            if (report := watcher.get()) is not None:
                report(rows)
            start = time.perf_counter()
            result = run(*arguments_of(model, chunk))
            seconds += time.perf_counter() - start
            if score is not None:
                scored = _added(scored, score(result, chunk))
            losses = np.asarray(result.losses)
            missing = np.isnan(losses)
            rows, skipped = rows + losses.size, skipped + int(np.count_nonzero(missing))
            first_row += len(losses)
            total += float(losses[~missing].sum() if missing.any() else losses.sum())
        if rows == skipped:
            raise ValueError("the stream has no complete row")
    except Exception as error:
        where = f" (in the chunk that starts at row {first_row:,})" if rows > skipped else ""
        return Outcome(rows, skipped, seconds=seconds, error=explained(error) + where)
    return Outcome(rows, skipped, total, total / (rows - skipped), seconds, score=scored)


def _added(total: Any, value: Any) -> Any:
    """Return the total of the scores so far, or None for the first, plus this chunk's."""
    if value is None:
        raise TypeError("score must return a number or an array, not None")
    numbers = arrays.as_numbers("score", value)
    if np.isnan(numbers).any():
        raise ValueError("score returned NaN, as the prediction of a skipped row can be")
    if total is not None and np.shape(total) != numbers.shape:
        raise ValueError(f"score returned the shapes {np.shape(total)} and {numbers.shape}")
    return numbers + (0.0 if total is None else total)


def chunks_of(stream: Any) -> Iterable[Any]:
    if isinstance(stream, Iterator):
        raise TypeError(
            "a generator can be read only once, and cannot be pickled: pass the function that "
            "makes it, with functools.partial for its arguments"
        )
    if callable(stream):
        made = stream()
        return [made] if _is_data(made) and not isinstance(made, list) else made
    return [stream] if _is_data(stream) else stream


def _is_data(value: Any) -> bool:
    return (
        isinstance(value, Sequence | Mapping)
        or hasattr(value, "__array__")
        or frames.is_frame(value)
        or not isinstance(value, Iterable)
    )


def arguments_of(model: Model | Bank, chunk: Any) -> tuple[Any, ...]:
    if isinstance(chunk, Sample):
        return chunk.data
    if isinstance(chunk, tuple) and len(chunk) <= 2:
        return chunk
    if (model._models[0] if isinstance(model, Bank) else model)._has_features:
        raise TypeError(
            f"this model has features, so its data must be a tuple (X, y), not this "
            f"{type(chunk).__name__}; for many chunks, pass a function that returns them"
        )
    return (chunk,)


def _outcomes(
    executor: Executor, tasks: list[Any], report: Callable[[int], object] | None
) -> list[Outcome]:
    outcomes, places = [Outcome()] * len(tasks), {}
    try:
        for place, task in enumerate(tasks):
            try:
                places[executor.submit(task)] = place
            except Exception as error:  # such as a stream that cannot be pickled
                outcomes[place] = Outcome(error=explained(error))
        for done, future in enumerate(_as_completed(places), 1):
            try:
                outcomes[places[future]] = future.result()
            except Exception as error:
                outcomes[places[future]] = Outcome(error=explained(error))
            if report is not None:
                report(done)
    except BaseException:
        for future in places:
            future.cancel()
        raise
    return outcomes


def _as_completed(futures: Collection[Future[Outcome]]) -> Iterator[Future[Outcome]]:
    """Ctrl-C does not end the standard function's wait on Windows, nor once polars is imported."""
    finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        with contextlib.suppress(queue.Empty):
            yield finished.get(timeout=0.05)
            left -= 1


@contextlib.contextmanager
def _threads(count: int | None) -> Iterator[Executor]:
    """Yield a pool whose runs end at once when the caller leaves, as on Ctrl-C."""
    from concurrent.futures import ThreadPoolExecutor

    count = usable_cpus() if count is None else checks.count("threads", count)
    has_left = threading.Event()

    def stop_if_left(rows: int) -> None:
        if has_left.is_set():
            raise InterruptedError("the sweep was stopped")

    def prepare(errors: Any, callback: Any) -> None:
        watcher.set(stop_if_left)
        np.seterr(**errors)  # A new thread starts with numpy's defaults.
        np.seterrcall(callback)

    with ThreadPoolExecutor(
        count, "fastflh-sweep", prepare, (np.geterr(), np.geterrcall())
    ) as pool:
        try:
            yield pool
        finally:
            has_left.set()


def _is_one_stream(streams: Any, models: Iterable[Model | Bank]) -> bool:
    if isinstance(streams, tuple) and len(streams) == 2:
        axes = [getattr(part, "ndim", None) for part in streams]
        # Without features, two tables can be two streams.
        needs_pair = any(isinstance(own, Bank) and own._models[0]._has_features for own in models)
        return axes == [2, 1] or (needs_pair and None not in axes)
    return isinstance(streams, Stream) or hasattr(streams, "__array__")


def named(name: str, values: Any) -> dict[Any, Any]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise TypeError(f"{name} must be a list or dict, not {values!r:.80}")
    return dict(values if isinstance(values, Mapping) else enumerate(values))


def _copy_of(model: object) -> Model | Bank:
    if isinstance(model, Bank):
        return copy.deepcopy(model)
    if not isinstance(model, Model):
        raise TypeError(f"models must hold models such as Regressor(), not {model!r:.80}")
    return model.copy()


def explained(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _table(
    pairs: list[tuple[Any, Any]], outcomes: list[Outcome], *, has_score: bool
) -> np.recarray[Any, Any]:
    labels = [label_type([pair[side] for pair in pairs]) for side in (0, 1)]
    types = [*labels, np.int64, np.int64, np.float64, np.float64, np.float64, object]
    if has_score:
        types.append(object if any(np.ndim(outcome.score) for outcome in outcomes) else np.float64)
    fields = list(zip(("model", "stream", *Outcome._fields), types, strict=False))
    rows = [(*pair, *own)[: len(fields)] for pair, own in zip(pairs, outcomes, strict=True)]
    return np.array(rows, fields).view(np.recarray)


def label_type(labels: list[Any]) -> type:
    if all(type(label) is int and abs(label) < 2**63 for label in labels):
        return np.int64
    return np.float64 if all(isinstance(label, float) for label in labels) else object
