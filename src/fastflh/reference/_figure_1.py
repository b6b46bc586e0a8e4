"""Figure 1 of Baby, Hasson and Wang, step for step and in its symbols."""

from collections.abc import Callable, Iterator, Mapping
from math import exp
from typing import Any


def flh(
    zeta: float, E: Mapping[int, Callable[[int], Any]], f: Mapping[int, Callable[[Any], float]]
) -> Iterator[tuple[Any, dict[int, float]]]:
    """Run Follow-the-Leading-History, and yield the play x_t and the weights v_t of each round.

    Base learner j starts in round j, and predicts the point `E[j](t)` in round t, whose loss
    function is `f[t]`. Both count from 1 to T. Unlike `FLH`, this lets its weights underflow.
    """
    # 1. v is a probability vector over the base learners that have started.
    v = {1: 1.0}
    for t in range(1, len(E) + 1):
        # 2. Play the weighted mean of their predictions.
        x = {j: E[j](t) for j in v}
        yield sum(v[j] * x[j] for j in v), v

        # 3. Receive f_t, and update the weights.
        total = sum(v[j] * exp(-zeta * f[t](x[j])) for j in v)
        v_hat = {i: v[i] * exp(-zeta * f[t](x[i])) / total for i in v}

        # 4. The addition step.
        v = {i: (1 - 1 / (t + 1)) * v_hat[i] for i in v}
        v[t + 1] = 1 / (t + 1)
