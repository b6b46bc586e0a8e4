"""What a model reports."""

import dataclasses
from typing import Any, Literal, SupportsIndex

import numpy as np

from . import _frames, _parts
from ._storage.description import reduce_public
from ._typing import Floats, Ints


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


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of `run`.

    The recorded fields are None unless `record=` named them. They have an entry for each of
    `recorded_rows`: the state that made that row's prediction, before its label was learned.

    After a run over pandas or polars data, `predictions`, `losses`, `coef`, `intercept` and
    `window` are series or frames of that library, with the data's index and column names.
    """

    predictions: Floats
    """Each row's prediction, made before its label. NaN where a feature was missing."""
    losses: Floats
    """Each row's loss, unweighted. NaN where the row was skipped."""
    _: dataclasses.KW_ONLY
    recorded_rows: Ints | None = None
    coef: Floats | None = None
    intercept: Floats | None = None
    window: Floats | None = None
    weights: Floats | None = None
    """The experts' shares, oldest first, padded with 0 to the largest number of experts."""
    born: Ints | None = None
    """The first round of the expert that each entry of `weights` belongs to, padded with 0."""

    @property
    def skipped(self) -> int:
        """The number of rows that were not learned, because a value was missing."""
        return int(np.count_nonzero(np.isnan(np.asarray(self.losses))))

    def to_frame(self, *, library: Literal["pandas", "polars"] | None = None) -> Any:
        """Return a row per round: the predictions, the loss, and any recorded coef and window.

        Rows that were not recorded have NaN there. `library` defaults to the data's, or to pandas.
        """
        if library is not None:
            _parts.choice("library", library, ("pandas", "polars"))
        return _frames.result_frame(self, library)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return reduce_public(self) or super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        losses = np.asarray(self.losses)
        facts = [f"{len(losses):,} rows"]
        if self.skipped:
            facts.append(f"{self.skipped:,} skipped")
        if self.skipped < len(losses):
            facts.append(f"mean loss {np.nanmean(losses):.6g}")
        names = ("coef", "intercept", "window", "weights")
        if recorded := [name for name in names if getattr(self, name) is not None]:
            facts.append(f"recorded {', '.join(recorded)}")
        return f"<Result: {'; '.join(facts)}>"


def oldest_first(born: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """Sort the last axis by birth, with the padding (born 0) last."""
    order = np.argsort((born - 1).astype(np.uint64), axis=-1, kind="stable")
    return np.take_along_axis(born, order, -1), np.take_along_axis(weights, order, -1)
