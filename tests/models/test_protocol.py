"""What the options and attributes that all models share mean."""

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from catalogue import composed, every_model
from comparisons import assert_same_state
from numpy.testing import assert_allclose, assert_array_equal
from sample_streams import part

import fastflh as ff
from fastflh._base.progress import progress_bar

pytestmark = pytest.mark.engine

MEAN = ff.OGD(strong_convexity=2.0)


@every_model
@pytest.mark.parametrize("delay", [1, 5, 50])
def test_a_label_first_counts_after_the_delay(case, delay):
    data, other = case.data(90), case.data(90, seed=1)
    changed = (*data[:-1], np.concatenate([data[-1][:20], other[-1][20:]]))
    first = 20 + np.flatnonzero((data[-1] != other[-1]).reshape(90, -1).any(axis=1)[20:])[0]
    runs = [case.model(delay=delay).run(*each).predictions for each in (data, changed)]
    assert_array_equal(*(predictions[: first + delay + 1] for predictions in runs))
    assert not np.array_equal(*runs)


# A ready-made model also learns from the errors of what it issued, so a delay changes its state.
@pytest.mark.parametrize("name", [name for name in catalogue.MODELS if name not in catalogue.READY])
@pytest.mark.parametrize("delay", [1, 5, 50])
def test_a_delay_feeds_the_undelayed_model_late(name, delay):
    case = catalogue.MODELS[name]
    data, weights = streams.with_gaps(case.data(30)), streams.row_weights(30)
    options = {"on_missing": "skip"}
    if case.model().settings.get("zeta") == "auto":  # A delay slows that rate.
        options["zeta"] = 0.5
    model, late = case.model(delay=delay, **options), case.model(**options)
    predictions = model.run(*data, weight=weights).predictions
    for index in range(30):
        assert_array_equal(late.predict(*part(data, index)[:-1]), predictions[index])
        if index >= delay:
            late.update(*part(data, index - delay), weight=weights[index - delay])
    assert model.rounds == late.rounds
    if model.rounds:
        assert_same_state(model, late)


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        (ff.SquaredError(), lambda p, y: (p - y) ** 2),
        (ff.Logistic(), lambda p, y: -np.log(np.where(y == 1, p, 1 - p))),
        (ff.SquaredDistance(), lambda p, y: np.sum((p - y) ** 2, axis=1)),
        (ff.LogWealth(), lambda p, y: -np.log(np.sum(p * y, axis=1))),
        (ff.CustomScore(catalogue.smooth_absolute_error), lambda p, y: np.hypot(1, p - y) - 1),
    ],
    ids=["SquaredError", "Logistic", "SquaredDistance", "LogWealth", "CustomScore"],
)
def test_losses_are_those_of_each_rows_own_prediction_unweighted(loss, formula, delay):
    case = composed("AFLH", ff.OGD(step=0.3), loss, 3, domain=ff.Simplex(), delay=delay)
    data = case.data(40)
    result = case.model().run(*data, weight=streams.row_weights(40))
    assert_allclose(result.losses, formula(result.predictions, data[-1]), atol=1e-13)


@pytest.mark.parametrize(
    ("learner", "loss"),
    [
        (MEAN, ff.SquaredDistance()),
        (ff.Ridge(reg=0.3), ff.SquaredError()),
        (ff.VAW(reg=0.3), ff.SquaredError()),
        (ff.PKAWV(ff.Gaussian(1.0), degree=3), ff.SquaredError()),
        (ff.KRR(ff.Gaussian(1.0)), ff.SquaredError()),
        (ff.KAWV(ff.Gaussian(1.0)), ff.SquaredError()),
    ],
    ids=repr,
)
def test_for_least_squares_a_whole_weight_is_exactly_repetition(learner, loss):
    case = composed("Single", learner, loss, 2)
    data, counts = case.data(30), np.resize([2, 0, 1, 3], 30)
    weighted, repeated = case.model(), case.model()
    weighted.run(*data, weight=counts)
    repeated.run(*(np.repeat(array, counts, axis=0) for array in data))
    assert weighted.rounds == 30
    assert_allclose(weighted.predict(*data[:-1]), repeated.predict(*data[:-1]), atol=1e-12)


@every_model
@pytest.mark.parametrize("every", [1, 4, 100])
def test_records_show_the_state_that_made_each_prediction(case, every):
    data = case.data(21)
    result = case.model().run(*data, record=case.recordable, every=every)
    assert_array_equal(result.recorded_rows, np.arange(0, 21, every))
    for index, row in enumerate(result.recorded_rows[1:], start=1):
        model = case.model()
        model.run(*part(data, slice(row)))
        experts = model.experts()
        padding = (0, result.born.shape[1] - len(experts.born))
        assert_array_equal(result.born[index], np.pad(experts.born, padding))
        assert_array_equal(result.weights[index], np.pad(experts.weight, padding))
        assert result.window[index] == model.window
        if "coef" in case.recordable:
            assert_array_equal(result.coef[index], model.coef)


@every_model
def test_nothing_is_recorded_unless_asked_for(case):
    result = case.model().run(*case.data(5))
    assert (result.coef, result.window, result.weights, result.born) == (None,) * 4


@every_model
def test_experts_come_oldest_first_and_the_window_is_their_mean_age(case):
    model = case.model()
    model.run(*case.data(37))
    experts = model.experts()
    assert model.rounds == 37
    assert np.all(np.diff(experts.born) >= 0)
    assert np.all(experts.weight >= 0)
    assert experts.weight.sum() == pytest.approx(1, abs=1e-13)
    assert model.window == pytest.approx(experts.weight @ (39 - experts.born))


@every_model
def test_predict_takes_many_rows_or_without_features_gives_the_point(case):
    data, model = case.data(20), case.model()
    model.run(*data)
    if len(data) == 2:
        assert_array_equal(model.predict(data[0]), [model.predict(x) for x in data[0]])
        assert model.predict(data[0][:0]).shape == (0,)
    elif isinstance(model, ff.Tracker):
        reference_model = case.reference()
        reference_model.run(*data)
        assert_allclose(model.predict(), reference_model.predict(), atol=1e-9)
        assert_allclose(
            model.remainder(), reference_model.predict() - reference_model.coef, atol=1e-9
        )
    else:
        assert_allclose(np.ravel(model.predict()), model.coef, rtol=0, atol=1e-15)


@pytest.mark.parametrize("learner", [ff.OGD(step=0.1), ff.Ridge(forget=0.9)], ids=repr)
def test_a_mixture_of_linear_experts_predicts_with_its_coefficients(learner):
    X, y = streams.regression(50, 3)
    result = ff.AFLH(learner, ff.SquaredError(), 3).run(X, y, record=("coef",))
    assert_allclose(result.predictions, np.sum(result.coef * X, axis=1), atol=1e-14)


def test_scalars_in_give_scalars_out():
    model = ff.AFLH(MEAN, ff.SquaredDistance(), 1)
    assert type(model.predict()) is float
    assert type(model.step(1)) is float
    assert model.step([1.0]).shape == (1,)
    assert model.run([1.0, 2.0]).predictions.shape == (2,)
    assert model.run([[1.0], [2.0]]).predictions.shape == (2, 1)
    with pytest.raises(ValueError, match="shape"):
        ff.AFLH(MEAN, ff.SquaredDistance(), 2).run([1.0, 2.0])


@every_model
def test_repr_shows_the_settings_as_the_reference_does(case):
    text = repr(case.model(delay=2, on_missing="skip"))
    assert text == repr(case.reference(delay=2, on_missing="skip"))
    assert "delay=2, on_missing='skip'" in text
    assert "delay" not in repr(case.model())


def test_a_results_repr_sums_it_up():
    model = ff.Single(MEAN, ff.SquaredDistance(), 1, on_missing="skip")
    result = model.run([2.0, np.nan, 6.0], record="window")  # It predicts 0, and then 2.
    assert repr(result) == (
        "<Result: 3 rows; 1 skipped; mean loss 16; "
        "1 predicted before any label, and left out of the mean; recorded window>"
    )
    assert repr(model.run([np.nan])) == "<Result: 1 rows; 1 skipped>"
    assert repr(model.run([7.0])) == "<Result: 1 rows; mean loss 9>"


@every_model
def test_the_rows_before_any_label_are_counted_across_runs(case):
    model, data = case.model(delay=3), case.data(6)
    results = [model.run(*part(data, slice(at, at + 2))) for at in (0, 2, 4)]
    assert [result.blind for result in results] == [2, 2, 0]
    assert "mean loss" not in repr(results[1])


def test_a_progress_bar_shows_how_many_are_done(monkeypatch):
    def close(bar):
        shown.append(bar.n)
        bar.disable = True

    shown = []
    monkeypatch.setattr(pytest.importorskip("tqdm.auto").tqdm, "close", close)
    with pytest.raises(InterruptedError), progress_bar(True, 10, "row") as report:  # noqa: PT012
        report(3)
        report(4)
        raise InterruptedError
    ff.Single(MEAN, ff.SquaredDistance(), 1).run(np.zeros(7), progress=True)
    assert list(dict.fromkeys(shown)) == [4, 7]


def test_repr_builds_the_model():
    text = "AFLH(ONS(gamma=0.125, eps=64.0), SquaredError(), 8, domain=Ball(1.0), zeta=0.125)"
    assert repr(eval(text, vars(ff).copy())) == text


@pytest.mark.parametrize("kind", [bool, np.bool_, np.uint8, np.int64, np.float16, np.float32])
def test_a_scalar_of_any_numeric_type_is_a_number(kind):
    model = ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1)
    predictions = [model.step(kind(1), weight=kind(1)) for _ in range(3)]
    assert predictions == [0.0, 0.5, 0.75]
    assert {type(prediction) for prediction in predictions} == {float}


def test_a_mistaken_call_is_not_blamed_on_another_model():
    with pytest.raises(TypeError, match=r"^Model\.run\(\) got an unexpected keyword"):
        ff.Regressor().run(weights=1.0)
