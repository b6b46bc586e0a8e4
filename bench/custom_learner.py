"""What the engine adds to the time of experts that are written in Python."""

import functools

import numpy as np
from timing import print_header, print_row, run_sections, side_by_side

import fastflh as ff

DIM = 8


class Mean:
    def __init__(self):
        self.mean = self.count = 0.0

    def predict(self):
        return self.mean

    def update(self, y):
        self.count += 1.0
        self.mean += (y - self.mean) / self.count


class LeastMeanSquares:
    def __init__(self):
        self.coef = np.zeros(DIM)

    def predict(self, x):
        return self.coef @ x

    def update(self, x, y):
        self.coef += 0.01 * (y - self.coef @ x) * x


def run_model(factory, kind, X, y):
    if factory is Mean:
        kind(ff.CustomLearner(factory), ff.SquaredDistance(), 1).run(y)
    else:
        kind(ff.CustomLearner(factory), ff.SquaredError(), DIM).run(X, y)


def live_counts(kind, rows):
    model = kind(ff.OGD(step=0.1), ff.SquaredDistance(), 1)
    return (model.run(np.zeros(rows), record="weights").born > 0).sum(axis=1).tolist()


def bare_calls(factory, counts, X, y):
    """Make the same calls from a plain loop, with no schedule, losses or weights."""
    experts = []
    for count, x, label in zip(counts, X, y, strict=True):
        if counts[-1] > 1 or not experts:
            experts.append(factory())
        if len(experts) > count:
            del experts[0]
        if factory is Mean:
            for expert in experts:
                expert.predict()
                expert.update(label)
        else:
            for expert in experts:
                expert.predict(x)
                expert.update(x, label)


def overhead():
    """`run` against a Python loop that only makes the experts' calls, in microseconds a row."""
    print_header("Expert", "Model", "Rows", "Model", "Bare calls", "Ratio", labels=2)
    rng = np.random.default_rng(0)
    for factory in (Mean, LeastMeanSquares):
        for kind, rows in ((ff.Single, 50_000), (ff.AFLH, 3000), (ff.FLH, 400)):
            X, y = rng.normal(size=(rows, DIM)), rng.normal(size=rows)
            counts = live_counts(kind, rows)
            own, bare, ratio = side_by_side(
                functools.partial(run_model, factory, kind, X, y),
                functools.partial(bare_calls, factory, counts, list(X), y.tolist()),
            )
            times = (f"{1e6 * time / rows:.2f}" for time in (own, bare))
            print_row(factory.__name__, kind.__name__, rows, *times, f"{ratio:.2f}")


if __name__ == "__main__":
    run_sections(__doc__, [overhead])
