"""Release 1.1.0's seasons had fewer filters and no opening, and its bands had no floor."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from stored import arrays, files

pytestmark = pytest.mark.engine


@pytest.fixture
def model():
    return pickle.loads(files(2)["layered/tracker/model.pickle"])


def test_a_stored_season_gives_the_next_band_and_is_then_as_accurate(model):
    expected = arrays(files(2)["layered/tracker/next.npz"])
    y, result = expected["y"], model.run(expected["y"])
    for name in ("predictions", "low", "p_value"):
        assert_allclose(getattr(result, name)[0], expected[name][0], rtol=1e-9)
    now, then = (
        np.mean((each - y) ** 2, axis=0) for each in (result.predictions, expected["predictions"])
    )
    assert (now < 1.03 * then).all()
    assert np.mean(y < result.low) == pytest.approx(np.mean(y < expected["low"]), abs=0.02)


def test_a_stored_positive_series_gets_the_floor(model):
    model.run(np.linspace([29, 1000], [0.01, 0.01], 100))
    path = model.forecast(0.99)
    assert (path.predictions >= 0).all()
    assert (path.low == 0).all()
