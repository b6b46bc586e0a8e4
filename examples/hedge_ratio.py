"""Track a hedge ratio that drifts and then jumps, with no window to choose."""

import numpy as np

import fastflh as ff

rng = np.random.default_rng(0)
days = 5_000
ratio = 1.0 + np.cumsum(0.005 * rng.normal(size=days)) + 0.8 * (np.arange(days) >= 3_000)
index = 0.01 * rng.normal(size=days)
stock = ratio * index + 0.003 * rng.normal(size=days)

# A recorded coefficient is the one known before that day's returns, so it can be traded.
result = ff.Regressor().run(index, stock, record=("coef", "window"))
hedges = {"fastflh": result.coef[:, 0]}
for window in (20, 100, 500):
    covariance = np.convolve(index * stock, np.ones(window))[: days - 1]
    variance = np.convolve(index * index, np.ones(window))[: days - 1]
    hedges[f"rolling {window} days"] = np.r_[0.0, covariance / variance]

print("Risk left after hedging, as a multiple of the true ratio's:")
for name, hedge in hedges.items():
    left = np.var((stock - hedge * index)[500:]) / np.var((stock - ratio * index)[500:])
    print(f"  {name:18}{left:.3f}")
print(f"Days of history in use: {result.window[2_999]:.0f} before the jump,", end=" ")
print(f"{result.window[3_020]:.0f} twenty days after.")
