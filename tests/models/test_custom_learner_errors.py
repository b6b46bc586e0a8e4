"""A faulty expert is named by its birth and the round, and leaves the state that is documented."""

import itertools

import numpy as np
import pytest
from comparisons import assert_same_future
from numpy.testing import assert_array_equal
from own_experts import LastLabel, Mean

import fastflh as ff

LABELS = np.arange(1.0, 9.0)
PLACE = "in round 6 of the expert born in round 3"


class Faulty(Mean):
    """A running mean that has `fault` in place of one method, for one call, at the age of 3."""

    def __init__(self, method, fault):
        super().__init__()
        self.method, self.fault = method, fault

    def is_due(self, method):
        is_due = (self.method, self.count) == (method, 3)
        self.method = None if is_due else self.method
        return is_due

    def predict(self):
        return self.fault() if self.is_due("predict") else super().predict()

    def update(self, y):
        return self.fault() if self.is_due("update") else super().update(y)


def means(factory=Mean, kind=ff.FLH):
    return kind(ff.CustomLearner(factory), ff.SquaredDistance(), 1)


def with_third_expert(expert, kind=ff.FLH):
    births = itertools.count(1)
    return means(lambda: expert if next(births) == 3 else Mean(), kind)


def divide_by_zero():
    return 1 / 0


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("kind", [ff.FLH, ff.AFLH])
@pytest.mark.parametrize(
    ("fault", "error", "reason"),
    [
        (divide_by_zero, RuntimeError, "raised ZeroDivisionError.*has not changed"),
        (lambda: np.nan, ValueError, "not NaN"),
        (lambda: np.ma.masked, ValueError, "NaN"),
        (lambda: -np.inf, ValueError, "finite.*not -inf"),
        (lambda: 1e31, ValueError, "at most 1e30"),
        (lambda: np.zeros(2), ValueError, r"shape \(\), not \(2,\)"),
        (list, ValueError, "shape"),
        (lambda: None, TypeError, "not None"),
        (lambda: "1.5", TypeError, "real numbers"),
        (lambda: 1j, TypeError, "real numbers"),
    ],
)
def test_a_failed_prediction_changes_nothing(kind, fault, error, reason):
    model, sound = with_third_expert(Faulty("predict", fault), kind), means(kind=kind)
    with pytest.raises(error, match=f"{PLACE} .*{reason}") as caught:
        model.run(LABELS)
    assert_array_equal(caught.value.result.predictions, sound.run(LABELS[:5]).predictions)
    assert_same_future(model, sound, [LABELS[5:]])


@pytest.mark.parametrize(
    ("fault", "error"), [(divide_by_zero, RuntimeError), (interrupt, KeyboardInterrupt)]
)
def test_after_a_failed_update_only_the_older_experts_have_learned(fault, error):
    model, sound = with_third_expert(Faulty("update", fault)), means()
    sound.run(LABELS[:5])
    with pytest.raises(error) as caught:
        model.run(LABELS)
    if error is RuntimeError:
        caught.match(f"update {PLACE} raised ZeroDivisionError")
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert model.rounds == 5
    assert_array_equal(model.experts().weight, sound.experts().weight)
    # The means of 1..6 and 2..6, and then of 3..5, 4..5, 5 and nothing.
    assert model.expert_predictions().tolist() == [3.5, 4.0, 4.0, 4.5, 5.0, 0.0]


def test_a_failed_factory_changes_nothing():
    calls = itertools.count(1)
    model, sound = means(lambda: divide_by_zero() if next(calls) == 4 else Mean()), means()
    with pytest.raises(RuntimeError, match="factory in round 4 of the expert born in round 4"):
        model.run(LABELS)
    sound.run(LABELS[:3])
    assert_same_future(model, sound, [LABELS[3:]])


def test_a_factory_must_make_a_new_expert_each_time():
    expert = Mean()
    with pytest.raises(TypeError, match="a class or a function"):
        ff.CustomLearner(expert)
    with pytest.raises(ValueError, match="same object again in round 2"):
        means(lambda: expert).run(LABELS)
    other = Mean()
    with pytest.raises(ValueError, match="same object again in round 1"):
        ff.Bank(means(lambda: other, ff.Single), 2).update([0.0, 10.0])
    with pytest.raises(TypeError, match="needs the methods predict and update"):
        means(object).predict()


class Constant(LastLabel):
    def __init__(self, label):
        self.label = self.coef = label

    def predict(self, *x):
        return self.label


@pytest.mark.parametrize(
    ("loss", "prediction", "reason"),
    [
        (ff.SquaredDistance(), 0.0, r"shape \(2,\), not \(\)"),
        (ff.SquaredDistance(), [0.0, np.nan], "not NaN"),
        (ff.Logistic(), 1.5, "a probability, not 1.5"),
        (ff.LogWealth(), [0.5, 0.6], "a portfolio"),
        (ff.LogWealth(), [1.5, -0.5], "a portfolio"),
    ],
)
def test_a_prediction_must_suit_the_loss(loss, prediction, reason):
    model = ff.Single(ff.CustomLearner(lambda: Constant(prediction)), loss, 2)
    with pytest.raises(ValueError, match=f"born in round 1 must .*{reason}"):
        model.predict([1.0, 1.0]) if loss == ff.Logistic() else model.predict()


def test_coefficients_are_checked_too():
    model = ff.Single(ff.CustomLearner(lambda: Constant([1.0])), ff.SquaredError(), 2)
    with pytest.raises(ValueError, match=r"the coef .* born in round 1 must have shape \(2,\)"):
        _ = model.coef


def test_an_expert_cannot_call_its_own_model():
    model = with_third_expert(Faulty("predict", lambda: model.update(1.0)))
    with pytest.raises(RuntimeError, match=f"{PLACE} .*busy"):
        model.run(LABELS)
