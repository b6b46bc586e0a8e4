"""Pickles of classes, functions and plain values name the modules of the release that made them."""

import dataclasses
import pickle

import numpy as np
import stored
from numpy.testing import assert_allclose
from public_surface import public_objects
from stored import every_version, files

import fastflh as ff


@every_version
def test_a_stored_class_or_function_is_todays(version):
    today = public_objects()
    today |= {"fastflh.Model.copy": ff.Model.copy, "fastflh.Regressor.run": ff.Regressor.run}
    for path, value in pickle.loads(files(version)["names.pickle"]).items():
        assert value is today[path], path


@every_version
def test_stored_values_are_whole(version):
    loaded, today = pickle.loads(files(version)["values.pickle"]), stored.values()
    assert loaded["status"] is ff.Status.DIVERGED
    later = ff.Absolute | ff.Pinball if version <= 2 else ()
    assert loaded["parts"] == [part for part in today["parts"] if not isinstance(part, later)]
    for name in ("sample", "result", "experts", "worst"):
        assert type(loaded[name]) is type(today[name])
        for field in dataclasses.fields(today[name]):
            if (version, field.name) == (1, "blind"):
                continue  # It was not counted then.
            value, expected = getattr(loaded[name], field.name), getattr(today[name], field.name)
            assert (value is None) == (expected is None)
            if expected is not None:
                assert_allclose(value, expected, atol=1e-9, err_msg=f"{name}.{field.name}")
    for guarantee, expected in zip(loaded["guarantees"], today["guarantees"], strict=True):
        assert repr(guarantee) == repr(expected)
        assert np.isclose(guarantee.dynamic_bound(90, 2.0), expected.dynamic_bound(90, 2.0))
