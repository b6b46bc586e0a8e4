"""What the adapters for scikit-learn and river share."""

from .._parts.losses import Logistic
from .model import Model
from .ready import Classifier, Regressor


def fresh_model(template: Model | None, *, of_classes: bool) -> Model:
    """A copy of `template` that has learned nothing, or else the ready-made model."""
    if template is None:
        return Classifier() if of_classes else Regressor()
    if not isinstance(template, Model) or not template._has_features:
        raise TypeError(f"model must be a fastflh model with features, not {template!r}")
    is_logistic = isinstance(template._settings.get("loss"), Logistic)
    if of_classes and not (is_logistic or isinstance(template, Classifier)):
        raise TypeError(
            f"model must predict a probability, as Classifier and Logistic do: {template!r}"
        )
    model = template.copy()
    model.reset()
    return model
