"""An expert that a user has written."""

from typing import Any

import numpy as np

from .._base.typing import Floats
from ._experts import Expert
from ._rows import Row
from ._stages.likelihoods import Logistic


class CustomExpert(Expert):
    """Unlike the other experts, it learns in place. What it returns is taken on trust."""

    def __init__(self, instance: Any, has_features: bool, is_logistic: bool) -> None:
        self.instance, self.has_features, self.is_logistic = instance, has_features, is_logistic

    @property
    def point(self) -> Floats:  # type: ignore[override]
        if not self.has_features:
            return np.array(self.instance.predict(), float, ndmin=1)
        coef = self.instance.coef
        return np.array(coef() if callable(coef) else coef, float)

    def play(self, x: Floats) -> Floats:
        if not self.has_features:
            return self.point
        prediction = np.array(self.instance.predict(x), float, ndmin=1)
        if not self.is_logistic:
            return prediction
        with np.errstate(divide="ignore"):
            log_odds = np.log(prediction / (1 - prediction))
        return np.asarray(np.clip(log_odds, -Logistic.largest_score, Logistic.largest_score))

    def learn(self, row: Row, derivative: Floats) -> None:
        features = [row.x] if self.has_features else []
        label = row.y.item() if len(row.y) == 1 else row.y
        weight = {} if row.weight == 1 else {"weight": row.weight}
        self.instance.update(*features, label, **weight)
