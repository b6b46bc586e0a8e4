"""What each version of the format stored, and what the build that wrote it predicted next.

`python tests/support/stored.py` writes saved/version-N.tar.xz for this build's version N. It
refuses to replace one: if an archive stops loading, fix the loader.
"""

import contextlib
import datetime
import functools
import io
import json
import pickle
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import own_experts
import pytest
import sample_streams as streams
from catalogue import LOSSES, MODELS, TEXTBOOK, domains, learners
from checkpoint_files import own_functions
from places import SAVED

import fastflh as ff
from fastflh import reference
from fastflh._cli import main

VERSIONS = sorted(int(path.name[8:-7]) for path in SAVED.glob("version-*.tar.xz"))
every_version = pytest.mark.parametrize("version", VERSIONS)

PAST, FUTURE = 1500, 1500
# The class, its options, the rows that it has learned, and the unit of their weights.
READY = {
    f"{name}{suffix}": (kind, options, PAST, None)
    for name, kind in {
        "regressor": ff.Regressor,
        "classifier": ff.Classifier,
        "kernel-regressor": ff.KernelRegressor,
        "tracker": ff.Tracker,
    }.items()
    for suffix, options in {"": {}, "-delayed": {"delay": 3, "on_missing": "skip"}}.items()
} | {
    "regressor-unsized": (ff.Regressor, {}, 0, None),
    "regressor-young": (ff.Regressor, {"dim": 3}, 2, None),
    "regressor-weighted": (ff.Regressor, {}, PAST, 50.0),
    "classifier-weighted": (ff.Classifier, {"delay": 1}, PAST, 0.2),
    "tracker-waiting": (ff.Tracker, {"delay": 5}, 4, None),
}
LAYERED = {
    "regressor": (ff.Regressor, {"intervals": True, "changes": True, "delay": 2}),
    "classifier": (ff.Classifier, {"changes": True}),
    "tracker": (ff.Tracker, {"season": 7, "horizon": 3, "intervals": True, "changes": True}),
}
COMMANDS = {
    "regressor": ["--target", "y", "--delay", "2", "--missing", "-200", "--on-missing", "skip"],
    "tracker": ["--target", "y", "--model", "tracker", "--time", "none"],
    "classifier": ["--target", "up", "--model", "classifier", "--exclude", "y"],
}
# With options that version 1 lacked.
LATER_COMMANDS = {
    "keyed": ["--target", "y", "--by", "up", "--interval", "0.8", "--changes"],
    "seasonal": ["--target", "y", "--model", "tracker", "--season", "7", "--horizon", "3"],
}
# With options that version 2 lacked.
TIMED_COMMANDS = {"timed": ["--target", "y", "--exclude", "up", "--delay", "3d"]}


class Tagged(ff.Regressor):
    """A user's subclass, with a constructor and an attribute of its own."""

    def __init__(self, tag):
        super().__init__(delay=1)
        self.tag = tag


@functools.cache
def files(version):
    """Return the content of each file in a version's archive."""
    with tarfile.open(SAVED / f"version-{version}.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def arrays(content):
    with np.load(io.BytesIO(content)) as stored:
        return dict(stored)


def data_in(stored):
    """Return the arguments of `run` among stored arrays."""
    return tuple(stored[name] for name in ("X", "y") if name in stored)


def checkpoint_and_pickle(content, folder, **functions):
    """Return the model of `content("model.flh")`, and that of `content("model.pickle")`."""
    (folder / "model.flh").write_bytes(content("model.flh"))
    return ff.load(folder / "model.flh", **functions), pickle.loads(content("model.pickle"))


def command(name, folder, rows, state=None):
    """Run a command on a CSV file, and return the state, the output and the summary."""
    paths = [folder / file for file in ("rows.csv", "state.flh", "output.csv")]
    paths[0].write_bytes(rows)
    paths[1].write_bytes(state) if state else paths[1].unlink(missing_ok=True)
    options = (COMMANDS | LATER_COMMANDS | TIMED_COMMANDS)[name]
    arguments = [paths[0], *options, "--state", paths[1], "--output", paths[2], "--json"]
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as summary:
        assert main(["run", *map(str, arguments), "--on-repeat", "skip"]) == 0
    return paths[1].read_bytes(), paths[2].read_bytes(), summary.buffer.getvalue()


def _drifting(kind, rows):
    """Return a stream with units, drift, a curve, persistent noise and one jump."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(rows, 3))
    coef = np.array([1.0, -2.0, 0.5]) + 0.01 * rng.normal(size=(rows, 3)).cumsum(axis=0)
    noise = np.convolve(rng.normal(size=rows + 9), 0.3 * 0.6 ** np.arange(10), "valid")
    score = (Z * coef).sum(axis=1) + noise + 2.0 * (np.arange(rows) > 700)
    if kind is ff.Tracker:
        return (np.c_[20 * coef[:, 0] + noise, 1e3 + score],)
    X = Z * [1.0, 50.0, 0.01] + [0.0, 400.0, 1.0]
    if kind is ff.Classifier:
        return X, (rng.logistic(size=rows) < score).astype(float)
    return X, 30 + score + (kind is ff.KernelRegressor) * np.sin(2 * Z[:, 0])


def _packed(data, **more):
    named = dict(zip(("X", "y")[-len(data) :], data, strict=False))
    np.savez(file := io.BytesIO(), **named, **more)
    return file.getvalue()


def _ready_models(folder):
    for name, (kind, options, past, unit) in READY.items():
        data, model = _drifting(kind, PAST + FUTURE), kind(**options)
        if "on_missing" in options:
            data[-1][[40, past - 2]] = np.nan
        weight = np.ones(PAST + FUTURE)
        if unit:
            weight = unit * np.random.default_rng(1).lognormal(0, 0.5, len(weight))
        model.run(*streams.part(data, slice(past)), weight=weight[:past])
        model.save(folder / "model.flh")
        yield f"ready/{name}/model.flh", (folder / "model.flh").read_bytes()
        yield f"ready/{name}/model.pickle", pickle.dumps(model, 4)
        shown = {"coef": model.coef, "window": model.window, "rounds": model.rounds}
        rows = slice(past, past + FUTURE)
        result = model.run(*streams.part(data, rows), weight=weight[rows])
        expected = {"predictions": result.predictions, "losses": result.losses, **shown}
        yield (
            f"ready/{name}/next.npz",
            _packed(streams.part(data, rows), weight=weight[rows], **expected),
        )


def layered_models(folder):
    """Each is stored a few rows after a change began, so that its alarm is still to come."""
    for name, (kind, options) in LAYERED.items():
        data, model = _drifting(kind, 1000), kind(**options)
        model.run(*streams.part(data, slice(705)))
        model.save(folder / "model.flh")
        yield f"layered/{name}/model.flh", (folder / "model.flh").read_bytes()
        yield f"layered/{name}/model.pickle", pickle.dumps(model, 4)
        future = streams.part(data, slice(705, None))
        yield f"layered/{name}/next.npz", _packed(future, **run_layered(model, future))


def run_layered(model, data):
    result = model.run(*data)
    found = {"predictions": result.predictions, "changes": np.array(result.changes.tolist())}
    if result.low is not None:
        found |= {"low": result.low, "p_value": result.p_value}
    return found | ({"path": model.forecast().high} if isinstance(model, ff.Tracker) else {})


def _futures_of_the_zips(folder):
    for path in sorted(SAVED.glob("*.zip")):
        name, case = path.stem, MODELS[path.stem]
        with zipfile.ZipFile(path) as archive:
            model, _ = checkpoint_and_pickle(archive.read, folder, **own_functions(case.model()))
            result = model.run(*arrays(archive.read("future.npz")).values())
        expected = {"predictions": result.predictions, "losses": result.losses, "coef": model.coef}
        yield f"zips/{name}.npz", _packed((), **expected)


def _banks_and_subclasses():
    X, y = _drifting(ff.Regressor, 1200)
    ticks = X.reshape(-1, 4, 3) / [1.0, 400.0, 1.0], y.reshape(-1, 4)
    banks = {"ready": ff.Regressor(delay=1), "composed": ff.AFLH(ff.Ridge(), ff.SquaredError(), 3)}
    for name, model in banks.items():
        bank = ff.Bank(model, 4)
        bank.label = name
        for tick in zip(*streams.part(ticks, slice(250)), strict=True):
            bank.update(*tick)
        yield f"banks/{name}.pickle", pickle.dumps(bank, 4)
        future = streams.part(ticks, slice(250, None))
        predictions = [bank.step(*tick) for tick in zip(*future, strict=True)]
        yield f"banks/{name}.npz", _packed(future, predictions=predictions)
    for name, model in {
        "subclass": Tagged("EURUSD"),
        "twin": reference.AFLH(ff.Ridge(), ff.SquaredError(), 3, delay=1),
        "ready-twin": reference.Regressor(delay=1),
    }.items():
        model.run(X[:300], y[:300])
        yield f"others/{name}.pickle", pickle.dumps(model, 4)
        future = X[300:400], y[300:400]
        yield f"others/{name}.npz", _packed(future, predictions=model.run(*future).predictions)


def banks_and_panels(folder):
    X, y = _drifting(ff.Regressor, 1200)
    rows = X / [1.0, 400.0, 1.0], y
    for name, holder in holders().items():
        data = rows if name == "panel" else (rows[0].reshape(-1, 4, 3), y.reshape(-1, 4))
        past, future = (streams.part(data, part) for part in (slice(250), slice(250, 300)))
        run_holder(holder, past)
        holder.save(folder / "model.flh")
        yield f"many/{name}/model.flh", (folder / "model.flh").read_bytes()
        yield f"many/{name}/model.pickle", pickle.dumps(holder, 4)
        yield f"many/{name}/next.npz", _packed(future, predictions=run_holder(holder, future))


def holders():
    ridge = ff.AFLH(ff.Ridge(), ff.SquaredError(), 3, delay=2)
    descent = ff.AFLH(ff.OGD(step=0.01, decay=True), ff.SquaredError(), 3)
    return {
        "ridge-in-lanes": ff.Bank(ridge, 4, lockstep=True),
        "descent-in-lanes": ff.Bank(descent, 4, lockstep=True),
        "mixed": ff.Bank([ridge, ff.Regressor(), descent, ridge]),
        "panel": ff.Panel(ff.Regressor(delay=1)),
    }


def run_holder(holder, data):
    if isinstance(holder, ff.Bank):
        return holder.run(*data).predictions
    keys = ["oil", 7, ("gold", datetime.date(2024, 2, 29))]
    return holder.run(*data, by=[keys[row % 3] for row in range(len(data[0]))]).predictions


def uneven():
    """Return holders of what version 3 added, each with a function that plays some of 300 rows."""
    X, y = _drifting(ff.Regressor, 300)
    X = X / [1.0, 400.0, 1.0]
    days = np.busday_offset("2024-01-01", np.delete(np.arange(303), [60, 61, 240]))
    known_at = days + np.arange(300) % 9

    def timed(model, rows):
        return model.run(X[rows], y[rows], time=days[rows], known_at=known_at[rows]).predictions

    def ticketed(model, rows):
        predictions = []
        for row in rows:
            predictions.append(model.issue(int(row), X[row]))
            if row >= 5:
                model.resolve(int(row) - 5, y[row - 5])
        return predictions

    def dated(model, rows):
        return model.run(y[rows], time=days[rows]).predictions

    def masked(bank, rows):
        return [bank.step(X[t], np.full(5, y[t]), where=(t + np.arange(5)) % 3 > 0) for t in rows]

    swept = [ff.AFLH(ff.Ridge(reg=reg), ff.SquaredError(), 3) for reg in (0.1, 0.3, 1, 3, 10)]
    return {
        "times": (ff.Regressor(intervals=True), timed),
        "tickets": (ff.Regressor(), ticketed),
        "calendar": (ff.Tracker(season=5, delay=1), dated),
        "swept-lanes": (ff.Bank(swept), masked),
    }


def _uneven(folder):
    for name, (holder, play) in uneven().items():
        play(holder, np.arange(200))
        holder.save(folder / "model.flh")
        yield f"uneven/{name}/model.flh", (folder / "model.flh").read_bytes()
        yield f"uneven/{name}/model.pickle", pickle.dumps(holder, 4)
        yield f"uneven/{name}/next.npz", _packed((), predictions=play(holder, np.arange(200, 300)))


def _adapters():
    adapters = pickle.loads((SAVED / "adapters.pickle").read_bytes())
    row, expected = np.array([[0.3, -0.8]]), {}
    for kind, (estimator, learner) in adapters.items():
        expected[kind] = adapters_predictions(estimator, learner, row)
    yield "adapters.npz", _packed((), row=row, **expected)


def adapters_predictions(estimator, learner, row):
    features = dict(enumerate(row[0]))
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(row)[0, 1], learner.predict_proba_one(features)[True]
    return estimator.predict(row)[0], learner.predict_one(features)


def _own_learners():
    from own_regressor import RatioOfSums

    from fastflh.river import Adaptive

    data = streams.regression(100, 3)
    past, future = (streams.part(data, rows) for rows in (slice(60), slice(60, None)))
    model = ff.AFLH(ff.CustomLearner(own_experts.Ridge), ff.SquaredError(), 3, delay=1)
    model.run(*past)
    yield "own/learner.pickle", pickle.dumps(model, 4)
    yield "own/learner.npz", _packed(future, predictions=model.run(*future).predictions)
    run_river(adaptive := Adaptive(RatioOfSums()), past)
    yield "own/adaptive.pickle", pickle.dumps(adaptive, 4)
    yield "own/adaptive.npz", _packed(future, predictions=run_river(adaptive, future))


def run_river(model, data):
    predictions = []
    for x, y in zip(*data, strict=True):
        predictions.append(model.predict_one({"a": float(x[0])}))
        model.learn_one({"a": float(x[0])}, y)
    return predictions


def _states(folder):
    (X, y), days = _drifting(ff.Regressor, 900), np.datetime64("2020-01-01") + np.arange(900)
    lines = [
        f"{day.item():%d.%m.%Y};{a:.4f};{b:.2f};{c:.5f};{label:.4f};{int(label > 31)}\n"
        for day, (a, b, c), label in zip(days, X, y, strict=True)
    ]
    lines = ["day;a;b;c;y;up\n", *(line.replace(".", ",").replace(",", ".", 2) for line in lines)]
    first, grown = ("".join(lines[:stop]).encode() for stop in (601, 901))
    yield "states/rows.csv", grown
    for name in COMMANDS | LATER_COMMANDS | TIMED_COMMANDS:
        state, _, _ = command(name, folder, first)
        _, output, summary = command(name, folder, grown, state)
        yield f"states/{name}.flh", state
        yield f"states/{name}.csv", output
        yield f"states/{name}.json", summary


def values():
    """Return one of each public thing that is not a model, which any build makes alike."""
    sample = ff.streams.Jumps(30, 2, features=True, seed=4).sample()
    model = ff.AFLH(ff.Ridge(), ff.SquaredError(), 2, **TEXTBOOK)
    result = model.run(*sample.data, record=("coef", "window", "weights"), every=4)
    loss, ball = ff.SquaredError(), ff.Ball(1.0)
    return {
        "status": ff.Status.DIVERGED,
        "sample": sample,
        "result": result,
        "experts": model.experts(),
        "worst": ff.regret.worst_intervals(result.predictions, sample.y),
        "parts": [*learners(2), *LOSSES, *domains(2), ff.streams.Jumps(100, seed=3)],
        "guarantees": [
            ff.theory.theorem5(ff.SquaredDistance(), 1, H=2, G=4),
            ff.theory.theorem9(loss, 2, alpha=0.1, G=4, domain=ball, pruned=True),
            ff.theory.theorem12(loss, 2, alpha=0.1, G=4, B=1, eigenvalue=0.5),
            ff.theory.theorem13(2, B=1, bandwidth=1, radius=1, horizon=100),
        ],
    }


def _names():
    from public_surface import flags, public_objects, signatures

    methods = {"fastflh.Model.copy": ff.Model.copy, "fastflh.Regressor.run": ff.Regressor.run}
    yield "names.pickle", pickle.dumps(public_objects() | methods, 4)
    yield "values.pickle", pickle.dumps(values(), 4)
    yield "signatures.json", json.dumps(signatures(), indent=0).encode()
    yield "flags.json", json.dumps(flags(), indent=0).encode()


def write_archive():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        contents = dict([
            *_names(), *_adapters(), *_futures_of_the_zips(folder), *_banks_and_subclasses(),
            *banks_and_panels(folder), *_states(folder), *_ready_models(folder),
            *layered_models(folder), *_own_learners(), *_uneven(folder),
        ])  # fmt: skip
    version = int.from_bytes(contents["ready/tracker/model.flh"][8:16], "little")
    with tarfile.open(SAVED / f"version-{version}.tar.xz", "x:xz") as archive:
        for path, content in contents.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    import stored  # so that pickles name this module, and not __main__

    stored.write_archive()
