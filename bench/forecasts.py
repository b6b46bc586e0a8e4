"""Print the figures of docs/accuracy.md on intervals and alarms."""

import functools

import numpy as np
from river import drift
from scipy.signal import lfilter
from timing import print_header, print_row, run_sections

import fastflh as ff

NOISES = {
    "Gaussian": lambda rng, rows: rng.normal(size=rows),
    "Student-t(3)": lambda rng, rows: rng.standard_t(3, rows) / np.sqrt(3),
    "AR(0.7)": lambda rng, rows: lfilter([0.51**0.5], [1, -0.7], rng.normal(size=rows)),
}
ROWS, REGIME, PROMPT, SEEDS = 50_000, 5_000, 300, 20


def intervals():
    """Coverage in percent at the levels 90 and 99, over 20 streams of 6,000 rows."""
    sizes = {factor: np.repeat([1, factor], 3000) for factor in (100, 0.01)}
    kinds = {
        "Gaussian": lambda rng, mean: mean + rng.normal(size=6000),
        "Lognormal": lambda rng, mean: mean + rng.lognormal(size=6000),
        "Cauchy": lambda rng, mean: mean + rng.standard_cauchy(6000),
        "Poisson": lambda rng, mean: rng.poisson(np.exp(0.5 * mean)),
        "Noise grows": lambda rng, mean: mean + sizes[100] * rng.normal(size=6000),
        "Noise shrinks": lambda rng, mean: mean + sizes[0.01] * rng.normal(size=6000),
    }
    print_header("Labels", "90%", "99%", "90%, delayed", "99%, delayed")
    for name, labels in kinds.items():
        inside = {(delay, level): np.zeros(6000) for delay in (0, 24) for level in (0.9, 0.99)}
        for rng in np.random.default_rng(0).spawn(SEEDS):
            x = rng.normal(size=(6000, 3))
            y = labels(rng, x.sum(axis=1))
            for (delay, level), share in inside.items():
                result = ff.Regressor(intervals=True, delay=delay).run(x, y, level=level)
                share += 100 / SEEDS * ((result.low <= y) & (y <= result.high))
        scored = slice(3000, 3300) if name.startswith("Noise") else slice(600, None)
        print_row(name, *(f"{share[scored].mean():.1f}" for share in inside.values()))


def alarms():
    """Nine jumps of 1 in one of 4 coefficients: means over 20 seeds."""
    print_header("Noise", "Detector", "Found", "Rows late", "False alarms", labels=2)
    for noise, draw in NOISES.items():
        for name, detect in {"`changes=True`": own_alarms, "ADWIN": adwin_alarms}.items():
            scores, lateness = [], []
            for rng in np.random.default_rng(0).spawn(SEEDS):
                x = rng.normal(size=(ROWS, 4))
                y = x.sum(axis=1) + draw(rng, ROWS)
                y += np.repeat(rng.choice([-1, 1], 10).cumsum(), REGIME) * x[:, 0]
                rows = detect(x, y)
                prompt = rows[(rows >= REGIME) & (rows % REGIME < PROMPT)]
                first = prompt[np.unique(prompt // REGIME, return_index=True)[1]]
                scores.append([len(first), len(rows) - len(first)])
                lateness += list(first % REGIME)
            found, false = np.mean(scores, axis=0)
            print_row(noise, name, f"{found:.1f}", f"{np.median(lateness):.0f}", f"{false:.2f}")
    short_series()
    for change in ff.Tracker(changes=True).run(ff.datasets.nile()).changes:
        print(f"\nThe Nile: an alarm in {1871 + change.row}, for a change in {1871 + change.start}")


def short_series(rows=300, count=500):
    """Per 100 series: the alarms without a change, and the steps halfway that are found."""
    t, sizes = np.arange(rows), (0.5, 1, 2, 5, 20)
    kinds = {
        "Noise": lambda noise: noise,
        "AR(0.7)": lambda noise: lfilter([1], [1, -0.7], noise),
        "Trend of 0.01 a row": lambda noise: noise + 0.01 * t,
        "The same, with `season=1`": lambda noise: noise + 0.01 * t,
        "Trend of 0.1 a row": lambda noise: noise + 0.1 * t,
        "Random walk": np.cumsum,
    }
    print()
    print_header("Series", "False alarms", *(f"Step of {size}" for size in sizes))
    for name, make in kinds.items():
        scores, season = np.zeros(1 + len(sizes)), 1 if "season=1" in name else None
        tracker = functools.partial(ff.Tracker, changes=True, season=season)
        for noise in np.random.default_rng(0).normal(size=(count, rows)):
            scores[0] += len(tracker().run(make(noise)).changes)
            for k, size in enumerate(sizes, 1):
                found = tracker().run(make(noise) + size * (t >= rows // 2)).changes
                scores[k] += np.any((found.row >= rows // 2) & (abs(found.start - rows // 2) <= 30))
        print_row(name, *(f"{100 * score / count:.0f}" for score in scores))


def own_alarms(x, y):
    return ff.Regressor(changes=True).run(x, y).changes.row


def adwin_alarms(x, y):
    """river's ADWIN, at its defaults, on the absolute errors of RLS that forgets at 0.999."""
    errors = np.sqrt(ff.Single(ff.Ridge(forget=0.999), ff.SquaredError(), 4).run(x, y).losses)
    detector, rows = drift.ADWIN(), []
    for row, error in enumerate(errors.tolist()):
        detector.update(error)
        if detector.drift_detected:
            rows.append(row)
    return np.array(rows, int)


if __name__ == "__main__":
    run_sections(__doc__, [intervals, alarms])
