"""Eager FLH's time a round grows with the rounds, and AFLH's hardly does. Their regret is close."""

import time

import fastflh as ff

parts = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1

print(f"{'rounds':>8}{'':6}{'experts':>8}{'ns a round':>12}{'dynamic regret':>16}")
for rounds in (1_000, 4_000, 16_000):
    sample = ff.streams.Jumps(rounds, count=5, noise=0.1).sample()
    loss_of_truth = ((sample.signal - sample.y) ** 2).sum()
    for model in (ff.FLH(*parts, lazy=False), ff.AFLH(*parts)):
        start = time.perf_counter()
        result = model.run(sample.y)
        nanoseconds = 1e9 * (time.perf_counter() - start) / rounds
        print(
            f"{rounds:8,}  {type(model).__name__:4}{len(model.experts()):8,}"
            f"{nanoseconds:12,.0f}{result.losses.sum() - loss_of_truth:16.2f}"
        )
