"""Assertions that two models, or two runs, agree."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

_RECORDS = ("coef", "intercept", "window", "weights")
_BAND = ("low", "high", "scale", "p_value")


def state(model):
    """Return all that a model shows of its state."""
    experts = model.experts()
    shown = {"rounds": model.rounds, "born": experts.born, "weight": experts.weight}
    for name in ("coef", "intercept", "window", "log_det", "covariance"):
        if hasattr(model, name):
            shown[name] = getattr(model, name)
    if hasattr(model, "last_change"):
        shown["last_change"] = list(model.last_change or ())
    if hasattr(model, "forecast"):
        shown |= {name: rows for name, rows in vars(model.forecast()).items() if rows is not None}
    return shown


def assert_same_state(model, other, tolerance=0.0, *, lacking=()):
    """Compare bit for bit, unless there is a tolerance. `lacking` is what only `other` may show."""
    actual = state(model)
    expected = {name: value for name, value in state(other).items() if name not in lacking}
    assert actual.keys() == expected.keys()
    for name in expected:
        _assert_close(name, actual[name], expected[name], tolerance)


def assert_same_result(result, other, tolerance=0.0):
    assert (result.skipped, result.blind) == (other.skipped, other.blind)
    assert_array_equal(result.changes, other.changes)
    for name in ("predictions", "losses", "born", "recorded_rows", *_RECORDS, *_BAND):
        actual, expected = getattr(result, name), getattr(other, name)
        assert (actual is None) == (expected is None), name
        if expected is not None:
            _assert_close(name, actual, expected, tolerance)


def assert_same_future(model, other, data):
    """Check that two models are in one state, the hidden part too, by running both on."""
    assert_same_result(model.run(*data), other.run(*data))
    assert_same_state(model, other)


def assert_matches_reference(case, data, *, weight=1.0, every=1, tolerance=1e-9, **options):
    model, reference_model = case.model(**options), case.reference(**options)
    arguments = {"weight": weight, "record": case.recordable, "every": every}
    result, expected = model.run(*data, **arguments), reference_model.run(*data, **arguments)
    assert_same_result(result, expected, tolerance)
    assert_same_state(model, reference_model, tolerance)


def _assert_close(name, actual, expected, tolerance):
    assert np.shape(actual) == np.shape(expected), name
    if tolerance:
        assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=name)
    else:
        assert_array_equal(actual, expected, err_msg=name)
