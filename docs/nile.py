"""Draw nile.png, the picture in the README."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastflh as ff
from fastflh import plot

flow, years = ff.datasets.nile(), np.arange(1871, 1971)
model = ff.FLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, warm_start=True)
result = model.run(flow, record="weights")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
plot.predictions(result, flow, time=years, ax=left)
left.set(title="The Nile's yearly flow, and FLH's forecast", xlabel="year", ylim=(400, 1450))
plot.weights(result, time=years, ax=right)
right.set(title="The weight moves to experts born near 1899", xlabel="year")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
