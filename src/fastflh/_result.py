"""What a model reports."""

import dataclasses

import numpy as np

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


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of `run`.

    The recorded fields are None unless `record=` named them. They have an entry for each of
    `recorded_rows`: the state that made that row's prediction, before its label was learned.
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
