"""Adaptive control in a numba loop: each input depends on the model's last prediction.

A plant follows level' = a level + b push + noise, and its gain b triples halfway. The model learns
(a, b) as it goes, and the controller picks the push whose predicted level is the target.
"""

import numba
import numpy as np

import fastflh as ff


@numba.njit
def control(model, targets, gains, noise):
    """Return the levels that the plant reaches."""
    levels = np.zeros(len(targets))
    level = 0.0
    for t in range(len(targets)):
        # The model is linear, so its predictions for two pushes give those for all.
        coasting, pushed = model.predict((level, 0.0)), model.predict((level, 1.0))
        push = (targets[t] - coasting) / max(pushed - coasting, 0.2)
        levels[t] = 0.8 * level + gains[t] * push + noise[t]
        model.update((level, push), levels[t])
        level = levels[t]
    return levels


def simulate(model, rounds=20_000, noise=0.05):
    """Return the root mean square distance from the target over the last quarter of the rounds."""
    random = np.random.default_rng(0)
    targets = random.choice([-1.0, 1.0], rounds)
    gains = np.where(np.arange(rounds) < rounds // 2, 0.5, 1.5)
    levels = control(model, targets, gains, noise * random.standard_normal(rounds))
    return np.sqrt(np.mean((levels - targets)[-rounds // 4 :] ** 2))


if __name__ == "__main__":
    print("Distance from the target, where the noise alone gives 0.050:")
    parts = ff.Ridge(reg=0.01), ff.SquaredError(), 2
    for model in (ff.AFLH(*parts), ff.Single(*parts)):
        distance = simulate(model)
        print(f"{type(model).__name__:>6}: {distance:.3f}, with (a, b) = {model.coef.round(2)}")
