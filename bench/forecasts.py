"""Print the tables of docs/forecasts.md on cost, coverage and alarms."""

import numpy as np
from river import drift
from scipy.signal import lfilter
from timing import run_sections, seconds, side_by_side
from workloads import LAYERED, ready_made_data

import fastflh as ff

NOISES = {
    "Gaussian": lambda rng, rows: rng.normal(size=rows),
    "Student-t(3)": lambda rng, rows: rng.standard_t(3, rows) / np.sqrt(3),
    "AR(0.7)": lambda rng, rows: lfilter([0.51**0.5], [1, -0.7], rng.normal(size=rows)),
}
ROWS, REGIME, PROMPT, SEEDS = 50_000, 5_000, 300, 20


def cost():
    """Time a row, with 8 features in `Regressor`"""
    longer = [(ff.Tracker, {"horizon": rows}) for rows in (6, 96)]
    everything = ff.Tracker, {"season": 24, "horizon": 24, "intervals": True}
    print("| Model | ns a row | Without the option |\n|---|--:|--:|")
    for kind, options in [*LAYERED.values(), *longer, everything]:
        rows = 500_000 // options.get("horizon", 1)
        data, layered, plain = ready_made_data(kind, rows), kind(**options), kind()
        times = side_by_side(lambda: layered.copy().run(*data), lambda: plain.copy().run(*data))  # noqa: B023
        print(f"| `{layered}` | {1e9 * times[0] / rows:,.0f} | {1e9 * times[1] / rows:,.0f} |")


def coverage():
    """Coverage in percent at the levels 80, 90 and 99, over 20 streams of 6,000 rows"""
    sizes = {factor: np.repeat([1, factor], 3000) for factor in (100, 0.01)}
    kinds = {
        "Gaussian": lambda rng, mean: mean + rng.normal(size=6000),
        "Lognormal": lambda rng, mean: mean + rng.lognormal(size=6000),
        "Cauchy": lambda rng, mean: mean + rng.standard_cauchy(6000),
        "Poisson counts": lambda rng, mean: rng.poisson(np.exp(0.5 * mean)),
        "noise times 100": lambda rng, mean: mean + sizes[100] * rng.normal(size=6000),
        "noise over 100": lambda rng, mean: mean + sizes[0.01] * rng.normal(size=6000),
    }
    print("| Labels | Rows | `delay=0` | `delay=24` |\n|---|---|--:|--:|")
    for name, labels in kinds.items():
        inside = np.zeros((2, 3, 6000))
        for rng in np.random.default_rng(0).spawn(SEEDS):
            x = rng.normal(size=(6000, 3))
            y = labels(rng, x.sum(axis=1))
            for i, j in np.ndindex(2, 3):
                model = ff.Regressor(intervals=True, delay=24 * i)
                result = model.run(x, y, level=(0.8, 0.9, 0.99)[j])
                inside[i, j] += 100 / SEEDS * ((result.low <= y) & (y <= result.high))
        for start, stop in [(3000, 3300), (3300, 3600)] if "noise" in name else [(600, 6000)]:
            shares = inside[..., start:stop].mean(axis=2)
            cells = " | ".join(" / ".join(f"{share:.1f}" for share in own) for own in shares)
            print(f"| {name} | {start:,} to {stop:,} | {cells} |")


def alarms():
    """Nine jumps of 1 in one of 4 coefficients, and a still stream: means over 20 seeds"""
    print("| Noise | Detector | Found | Rows late | False alarms | When still | µs a row |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for noise, draw in NOISES.items():
        for name, detect in {"`changes=True`": own_alarms, "ADWIN": adwin_alarms}.items():
            scores, lateness = [], []
            for rng in np.random.default_rng(0).spawn(SEEDS):
                x = rng.normal(size=(ROWS, 4))
                still = x.sum(axis=1) + draw(rng, ROWS)
                y = still + np.repeat(rng.choice([-1, 1], 10).cumsum(), REGIME) * x[:, 0]
                rows = detect(x, y)
                prompt = rows[(rows >= REGIME) & (rows % REGIME < PROMPT)]
                first = prompt[np.unique(prompt // REGIME, return_index=True)[1]]
                scores.append([len(first), len(rows) - len(first), len(detect(x, still))])
                lateness += list(first % REGIME)
            found, false, when_still = np.mean(scores, axis=0)
            cost = 1e6 * seconds(lambda: detect(x, y)) / ROWS  # noqa: B023
            print(
                f"| {noise} | {name} | {found:.1f} | {np.median(lateness):.0f} | {false:.2f} "
                f"| {when_still:.2f} | {cost:.2f} |"
            )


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
    run_sections(__doc__, [cost, coverage, alarms])
