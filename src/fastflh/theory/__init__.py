"""The models that Baby, Hasson and Wang's theorems prescribe, and their bounds with constants.

Settings carry the paper's symbols. The bounds hold when the losses meet the theorem's assumptions
with the constants given, which nothing here can check. T is the number of rounds, d the dimension,
and R(n) the bound on one expert's static regret over n rounds. docs/paper.md lists where these
statements differ from the printed ones.
"""

from .._base.description import publish as _publish
from ._guarantee import Guarantee
from ._kernel_bounds import proposition15, theorem16, theorem16_label_bound
from ._theorems import smallest_eigenvalue, theorem5, theorem9, theorem12, theorem13

__all__ = [
    "Guarantee",
    "proposition15",
    "smallest_eigenvalue",
    "theorem5",
    "theorem9",
    "theorem12",
    "theorem13",
    "theorem16",
    "theorem16_label_bound",
]

_publish(__name__)
