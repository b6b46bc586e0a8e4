"""Ways to turn a model and a sample into predictions."""

from collections.abc import Callable
from typing import TypeAlias

from .._base.typing import Floats
from .._models.composed import AFLH, FLH, Single
from ..streams import Sample

Composed: TypeAlias = FLH | AFLH | Single
Player: TypeAlias = Callable[[Composed, Sample], Floats]


def as_prescribed(model: Composed, sample: Sample) -> Floats:
    """Run a copy of the model."""
    return model.copy().run(*sample.data).predictions


def single_learner(model: Composed, sample: Sample) -> Floats:
    """Run the model's base learner alone. It cannot adapt, so it should break adaptive bounds."""
    return base_learner(model).run(*sample.data).predictions


def base_learner(model: Composed) -> Single:
    return Single(**{name: model.settings[name] for name in ("learner", "loss", "dim", "domain")})
