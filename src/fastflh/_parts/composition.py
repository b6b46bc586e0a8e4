"""The checked settings of a composed model, which the engine and the reference both take."""

import dataclasses
from typing import Literal

from .._base import checks
from .domains import Domain
from .learners import Learner
from .losses import Custom, CustomScore, Loss, SquaredError


@dataclasses.dataclass(frozen=True)
class Composition:
    """A learner, a loss and a domain that make sense together, and how experts are mixed."""

    learner: Learner
    loss: Loss
    dim: int
    domain: Domain | None = None
    zeta: float | Literal["auto"] | None = None  # None: one learner, and no mixture
    warm_start: bool | None = False  # None: if the learner takes one
    vovk_bound: float | None = None

    def __post_init__(self) -> None:
        _check_part("learner", self.learner, Learner, "OGD(step=0.1) or CustomLearner(factory)")
        _check_part("loss", self.loss, Loss, "SquaredError()")
        object.__setattr__(self, "dim", checks.count("dim", self.dim))
        if self.domain is not None:
            _check_part("domain", self.domain, Domain, "Ball(1.0)")
            self.domain._check_dim(self.dim)
        self.learner._check_problem(self.loss, self.dim, self.domain)
        self._check_mixing()

    @property
    def starts_warm(self) -> bool:
        return (
            not self.learner._warm_start_objection if self.warm_start is None else self.warm_start
        )

    def _check_mixing(self) -> None:
        if isinstance(self.zeta, str):
            if self.zeta != "auto":
                raise ValueError(f'zeta must be a positive number or "auto", not {self.zeta!r}')
            if isinstance(self.loss, Custom | CustomScore):
                raise ValueError("a custom loss has no known scale, so zeta must be a number")
        elif self.zeta is not None:
            object.__setattr__(self, "zeta", checks.positive("zeta", self.zeta))
        if self.warm_start is not None:
            object.__setattr__(self, "warm_start", checks.flag("warm_start", self.warm_start))
        if self.warm_start and (objection := self.learner._warm_start_objection):
            raise ValueError(f"{type(self.learner).__name__} {objection}")
        if self.vovk_bound is not None:
            object.__setattr__(self, "vovk_bound", checks.positive("vovk_bound", self.vovk_bound))
            if not isinstance(self.loss, SquaredError):
                raise ValueError(f"Vovk's rule is for SquaredError(), not {self.loss!r}")


def _check_part(name: str, value: object, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {name} such as {example}, not {value!r}")
