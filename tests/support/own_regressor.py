"""A river regressor whose pickle holds none of river's own state, which river may change."""

from river import base


class RatioOfSums(base.Regressor):
    def __init__(self):
        self.products, self.squares = 0.0, 1.0

    def predict_one(self, x):
        return self.products / self.squares * x["a"]

    def learn_one(self, x, y):
        self.products += x["a"] * y
        self.squares += x["a"] ** 2
