"""Trade the spread of two prices on its z-score, with no window to choose."""

import numpy as np
from scipy.signal import lfilter

import fastflh as ff

rng = np.random.default_rng(0)
days = 5_000
noise = np.repeat([0.3, 0.9], days // 2) * rng.normal(size=days)  # The market gets rougher.
a = 100 + rng.normal(size=days).cumsum()
b = 20 + 1.5 * a + lfilter([1], [1, -0.9], noise)

# The spread takes weeks to close, so ask where b should be, given prices up to 20 days ago.
model = ff.Regressor(delay=20, min_window=500, intervals=True)
result = model.run(a, b, record="coef")
z = (b - result.predictions) / result.scale  # in expected errors, and 0 while those are infinite

# At each close, sell a dear spread or buy a cheap one, and hold it for a day.
position = np.where(result.p_value < 0.2, -np.sign(z), 0.0)
profit = (position[:-1] * (np.diff(b) - result.coef[:-1, 0] * np.diff(a)))[500:]

for name, half in zip(("calm", "rough"), np.split(position, 2), strict=True):
    print(f"In the market on {np.mean(half != 0):.0%} of the {name} days")
print(f"Annual Sharpe ratio, before fees: {np.sqrt(252) * profit.mean() / profit.std():.2f}")
