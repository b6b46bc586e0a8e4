"""What the adapters for scikit-learn and river share."""

from .._parts.losses import Logistic
from .model import Model
from .ready import Classifier, ReadyWithFeatures, Regressor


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


def without_lags(model: Model) -> Model:
    """Return a model that predicts from the features alone, and not from the last few labels."""
    if not (isinstance(model, ReadyWithFeatures) and model._row_shape):
        return model
    model = model.copy()
    state = model._stored_state()
    rho = float(state["lag"][0])
    state["remainder_coef"][:5] = 0.0  # The others are those of the Fourier filters.
    state["lag"][0] = state["jump_trial"][0] = 0.0  # rho, and the rows of an open trial
    if not isinstance(model, Classifier):  # The last label's weight goes to the fit.
        state["forecast_weights"][2] = 0.0
    if "late_weights" in state:
        state["late_weights"][:] = 1.0, 0.0
    if "band_0_sizes" in state and state["issued_errors"][0]:  # Errors that persist are larger now.
        variance = state["residual_moments"][0] / (1 - rho**2)
        state["band_0_sizes"][:5] *= max(variance / state["issued_errors"][0], 1.0) ** 0.5
    model._restore(state)
    return model
