"""Every call and command line that a release took is still taken, with the same defaults."""

import json

import public_surface
import pytest
from stored import VERSIONS, every_version, files


def callable_with(name, *parameters):
    return {name, *(f"{name}({parameter}=)" for parameter in parameters)}


# All that has become public since the last archive. Whatever is listed here stays supported.
READY = ["Regressor", "KernelRegressor", "Classifier", "Tracker"]
RUN_OPTIONS = ["weight", "record", "every", "threads", "progress", "level"]
COMPOSED = ["FLH", "AFLH", "Single"]
RIVALS = ["Ader", "DiscountedOGD", "DiscountedONS", "RestartedOGD"]
ENGINE_AND_TWIN = ["fastflh", "fastflh.reference"]
MODELS = [
    "fastflh.Model",
    *(f"{module}.{name}" for module in ENGINE_AND_TWIN for name in READY + COMPOSED),
    *(f"fastflh.{module}.{name}" for module in ("rivals", "reference") for name in RIVALS),
]
BAND = ["low", "high", "scale"]
ADDED = {
    *(name for model in MODELS for name in callable_with(f"{model}.interval", "x", "level")),
    *(f"{model}.run(level=)" for model in MODELS),
    *(f"{module}.{name}(intervals=)" for module in ENGINE_AND_TWIN for name in READY + COMPOSED),
    *(
        f"{module}.{name}{member}"
        for module in ENGINE_AND_TWIN
        for name in READY
        for member in ("(changes=)", ".last_change")
    ),
    *(
        f"{module}.Tracker{member}"
        for module in ENGINE_AND_TWIN
        for member in ("(season=)", "(horizon=)", ".forecast", ".forecast(level=)")
    ),
    "fastflh.plot.predictions(forecast=)",
    "fastflh.sklearn.FLHRegressor.predict(return_std=)",
    *callable_with("fastflh.sklearn.FLHRegressor.predict_interval", "X", "level"),
    "fastflh.river.FLHRegressor(confidence_level=)",
    "fastflh.river.FLHRegressor.confidence_level",
    "fastflh.river.FLHRegressor.predict_one(with_interval=)",
    *callable_with("fastflh.river.FLHForecaster", "model", "confidence_level"),
    *callable_with("fastflh.river.FLHForecaster.learn_one", "y", "x"),
    *callable_with("fastflh.river.FLHForecaster.forecast", "horizon", "xs", "with_interval"),
    *callable_with("fastflh.Forecast", "predictions", *BAND),
    *(f"fastflh.Forecast.{name}" for name in ("predictions", *BAND)),
    *(f"fastflh.Result.{name}" for name in (*BAND, "p_value", "changes")),
    *(f"fastflh.Result({name}=)" for name in (*BAND, "p_value", "changes")),
    *(f"fastflh.{name}(min_window=)" for name in READY),
    *(f"fastflh.reference.{name}(min_window=)" for name in READY),
    *(f"run --{flag}" for flag in ("by", "interval", "season", "horizon", "changes")),
    *("run --on-missing impute", "run --order sort", "compare --order sort"),
    "fastflh.FLH(lazy=)",
    "fastflh.reference.FLH(lazy=)",
    "fastflh.Result(blind=)",
    "fastflh.Result.blind",
    "fastflh.sweep(score=)",
    "fastflh.Bank(lockstep=)",
    *(f"fastflh.Bank.{name}" for name in ("coef", "intercept", "window", "ctypes", "reset")),
    *callable_with("fastflh.Bank.run", "X", "Y", *RUN_OPTIONS),
    *callable_with("fastflh.Bank.save", "path"),
    *callable_with("fastflh.Panel", "model", "memory_limit"),
    *callable_with("fastflh.Panel.run", "X", "y", "by", *RUN_OPTIONS),
    *callable_with("fastflh.Panel.predict", "x", "by"),
    *callable_with("fastflh.Panel.update", "x", "y", "by", "weight"),
    *callable_with("fastflh.Panel.step", "x", "y", "by", "weight"),
    *callable_with("fastflh.Panel.save", "path"),
    *callable_with("fastflh.Panel.__getitem__", "key"),
    *callable_with("fastflh.CustomLearner", "factory"),
    "fastflh.CustomLearner.factory",
    *callable_with("fastflh.river.Adaptive", "regressor"),
    *callable_with("fastflh.river.Adaptive.learn_one", "x", "y", "w"),
    *callable_with("fastflh.river.Adaptive.predict_one", "x"),
    *(f"{model}.{name}" for model in MODELS for name in ("settings", "expert_coef")),
    *(name for model in MODELS for name in callable_with(f"{model}.expert_predictions", "x")),
    *(f"{module}.{name}.expert_intercept" for module in ENGINE_AND_TWIN for name in READY[:3]),
    *(f"fastflh.Panel.{name}" for name in ("keys", "__iter__", "__len__")),
}


def released(version, name):
    return json.loads(files(version)[f"{name}.json"])


def breaks(before, now):
    """Return whether some call with the parameters `before` would change under those of `now`."""
    if before is None or now is None:
        return before != now
    # A parameter that was required may gain a default.
    required = [parameter[0] for parameter in before if parameter[2] is None]
    now = [[name, kind, None if name in required else default] for name, kind, default in now]
    by_position = [parameter for parameter in before if "POSITIONAL" in parameter[1]]
    return (
        now[: len(by_position)] != by_position
        or any(parameter not in now for parameter in before)
        or any(parameter[2] is None for parameter in now if parameter not in before)
    )


@every_version
def test_no_signature_has_changed(version):
    now = public_surface.signatures()
    before = released(version, "signatures")
    assert [name for name in before if name not in now or breaks(before[name], now[name])] == []


@every_version
def test_no_flag_has_changed(version):
    now = public_surface.flags()
    for flag, before in released(version, "flags").items():
        assert set(before["choices"]) <= set(now[flag]["choices"]), flag
        assert now[flag] | {"choices": before["choices"]} == before, flag


def test_nothing_becomes_public_by_accident():
    def names(signatures, flags):
        arguments = {f"{name}({p[0]}=)" for name in signatures for p in signatures[name] or ()}
        choices = {f"{flag} {choice}" for flag in flags for choice in flags[flag]["choices"]}
        return {*signatures, *arguments, *flags, *choices}

    before = names(released(VERSIONS[-1], "signatures"), released(VERSIONS[-1], "flags"))
    assert names(public_surface.signatures(), public_surface.flags()) - before == ADDED


DIM, DELAY = ["dim", "POSITIONAL_OR_KEYWORD", None], ["delay", "KEYWORD_ONLY", "0"]


@pytest.mark.parametrize(
    ("now", "is_a_break"),
    [
        ([DIM, DELAY], False),
        ([[*DIM[:2], "1"], DELAY], False),
        ([DIM, [*DELAY[:2], None]], True),
        ([DIM, ["level", "KEYWORD_ONLY", "0.9"], DELAY], False),
        ([DIM, DELAY, ["level", "KEYWORD_ONLY", None]], True),
        ([["size", *DIM[1:]], DELAY], True),
        ([["size", DIM[1], "1"], DIM, DELAY], True),
        ([DIM, [*DELAY[:2], "1"]], True),
        ([DIM], True),
        (None, True),
    ],
)
def test_what_counts_as_a_break(now, is_a_break):
    assert breaks([DIM, DELAY], now) == is_a_break
