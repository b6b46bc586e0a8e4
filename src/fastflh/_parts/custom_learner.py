"""A base learner whose experts are Python objects of the user's own."""

import dataclasses
from collections.abc import Callable
from typing import Any

from .._engine import core, simd
from .domains import Domain
from .learners import Learner, PoolPlan
from .losses import Loss


@dataclasses.dataclass(frozen=True, repr=False)
class CustomLearner(Learner):
    """Your own algorithm as the base learner of `FLH`, `AFLH` or `Single`, under any loss.

    The engine keeps the schedule and the weights, and mixes what the experts predict. An expert is
    any object with these two methods:

    | The loss has | Methods | `predict` returns |
    |---|---|---|
    | features | `predict(x)`, `update(x, y)` | a number, or under `Logistic` a probability |
    | no features | `predict()`, `update(y)` | a point of shape (dim,), or a number if `dim` is 1 |

    `x` is a read-only array of shape (dim,), which an expert may keep. `y` is a float, or such an
    array if a label has several numbers. Probabilities are mixed as log-odds. `predict` should
    change nothing, since the model may reuse its answer, or ask again when a late label comes.

    The expert born in round t starts with the weight 1 / t, before it has learned anything. So its
    first predictions should be near the labels: centre labels that are far from 0.

    Two things are optional. If `update` names a `weight`, it is given each row's weight that is not
    1; otherwise such a row is refused. A row of weight 0 is never passed on. If the experts have a
    `coef` of shape (dim,), the model has `coef` and `expert_coef`. `domain=`, `warm_start=True` and
    `record="coef"` are refused, since the engine cannot reach inside an expert.

    An error in an expert names the round and the expert's birth. It is a `RuntimeError` if the
    expert raised, with that exception as its cause, and a `ValueError` or a `TypeError` if a
    prediction is NaN, of the wrong shape or not a number. What is left depends on the call:

    - After a failure in `factory` or `predict`, the model is as it was before the row.
    - After a failure in `update`, the round is not counted and the weights have not moved. But the
      experts older than the one that failed have learned the row, and would learn it again if it
      were given again. Ctrl-C during `update` leaves the same. Under a delay, the row stays due.

    A model can be pickled if its factory and its experts can. `copy` deep-copies the experts, and
    shares the factory. `save` refuses the model, since a checkpoint holds no code. Experts hold the
    GIL, and `memory_limit` does not count them.

    Args:
        factory: a class or a function that takes no arguments and returns a new expert.

    Examples:
        >>> class Mean:
        ...     total = count = 0.0
        ...
        ...     def predict(self):
        ...         return self.total / max(self.count, 1.0)
        ...
        ...     def update(self, y):
        ...         self.total += y
        ...         self.count += 1.0
        >>> model = ff.AFLH(ff.CustomLearner(Mean), ff.SquaredDistance(), 1)
        >>> result = model.run([0.0] * 100 + [10.0] * 20)
        >>> round(model.predict())
        10
    """

    factory: Callable[[], Any]

    _warm_start_objection = (
        "has no warm_start, since the engine cannot set your experts' state: "
        "each starts as the factory makes it"
    )

    def __post_init__(self) -> None:
        if not callable(self.factory):
            raise TypeError(
                "CustomLearner's factory must be a class or a function that makes a new expert, "
                f"not {self.factory!r:.80}"
            )

    def _check_problem(self, loss: Loss, dim: int, domain: Domain | None) -> None:
        if domain is not None:
            raise ValueError(
                "CustomLearner takes no domain, since the engine cannot move your experts: "
                "project in their update"
            )

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        return simd.CustomPool(store, plan.dim, self.factory)
