"""Other libraries' online regressions, each as a function that predicts and learns every row."""

import padasip
from river.linear_model import BayesianLinearRegression


def river_loop(x, y):
    rows = [
        (dict(enumerate(row)), label) for row, label in zip(x.tolist(), y.tolist(), strict=True)
    ]

    def loop():
        model = BayesianLinearRegression()
        for row, label in rows:
            model.predict_one(row)
            model.learn_one(row, label)

    return loop


def padasip_loop(x, y):
    rows = list(zip(x, y.tolist(), strict=True))

    def loop():
        model = padasip.filters.FilterRLS(x.shape[1], mu=0.99, w="zeros")
        for row, label in rows:
            model.predict(row)
            model.adapt(label, row)

    return loop


LOOPS = {"river's `BayesianLinearRegression`": river_loop, "padasip's RLS": padasip_loop}
