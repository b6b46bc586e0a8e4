"""Adaptive control in a numba loop: each input depends on the model's last prediction.

A plant follows level' = a level + b push + noise, and its gain b triples halfway. The model learns
(a, b) as it goes, and the controller picks the push whose predicted level is the target.
"""

import numba
import numpy as np

import fastflh as ff


@numba.njit
def control(model, targets, gains, noise):
    """Return a status, and the levels that were reached before any failure."""
    levels = np.zeros(len(targets))
    x, y, out = np.zeros(2), np.zeros(1), np.zeros(1)
    level = 0.0
    for t in range(len(targets)):
        # The model is linear, so its predictions for two pushes give those for all.
        x[0], x[1] = level, 0.0
        status = model.predict(model.state, x.ctypes, x.size, out.ctypes, out.size)
        if status != ff.Status.OK:
            return status, levels[:t]
        coasting, x[1] = out[0], 1.0
        status = model.predict(model.state, x.ctypes, x.size, out.ctypes, out.size)
        if status != ff.Status.OK:
            return status, levels[:t]
        push = (targets[t] - coasting) / max(out[0] - coasting, 0.2)

        level = levels[t] = 0.8 * level + gains[t] * push + noise[t]

        x[1], y[0] = push, level
        status = model.update(model.state, x.ctypes, x.size, y.ctypes, y.size, 1.0)
        if status != ff.Status.OK:
            return status, levels[:t]
    return ff.Status.OK.value, levels


def simulate(model, rounds=20_000, noise=0.05):
    """Return the root mean square distance from the target over the last quarter of the rounds."""
    random = np.random.default_rng(0)
    targets = random.choice([-1.0, 1.0], rounds)
    gains = np.where(np.arange(rounds) < rounds // 2, 0.5, 1.5)
    pointers = model.ctypes
    status, levels = control(pointers, targets, gains, noise * random.standard_normal(rounds))
    pointers.check(status)
    return np.sqrt(np.mean((levels - targets)[-rounds // 4 :] ** 2))


if __name__ == "__main__":
    print("Distance from the target, where the noise alone gives 0.050:")
    parts = ff.Ridge(reg=0.01), ff.SquaredError(), 2
    for model in (ff.AFLH(*parts, retire="hand_over"), ff.Single(*parts)):
        distance = simulate(model)
        print(f"{type(model).__name__:>6}: {distance:.3f}, with (a, b) = {model.coef.round(2)}")
