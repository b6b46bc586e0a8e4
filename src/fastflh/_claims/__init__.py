"""The paper's statements as experiments, for `fastflh reproduce`.

Each experiment takes the function that turns a model and data into predictions. Tests pass in
players that break the statement, to show that its check can fail.
"""

import functools
from collections.abc import Callable

from . import dynamic, intervals, kernels, remarks, theorems
from .findings import Findings

EXPERIMENTS: dict[str, Callable[[], Findings]] = {
    "intervals": intervals.adaptive_regret,
    "partition": intervals.lemma6,
    **{
        setup.statement.lower().replace(" ", ""): functools.partial(dynamic.theorem, setup)
        for setup in theorems.SETUPS
    },
    "invariance": dynamic.invariance,
    "variations": dynamic.both_variations,
    "time": remarks.remark10,
    "rivals": remarks.remark11,
    "kernels": kernels.penalized_regret,
}
