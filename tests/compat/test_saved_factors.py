"""Release 1.1.0 kept a factorisation for each expert of the models that now have other forms.

For each, saved/factors-1.1.0.pickle has a pickle of a new model and one after 20 weighted rows, its
`coef`, 30 more rows, and what that release predicted for them.
"""

import pickle

import pytest
from comparisons import assert_same_result
from numpy.testing import assert_allclose
from places import SAVED

STORED = pickle.loads((SAVED / "factors-1.1.0.pickle").read_bytes())


@pytest.mark.parametrize("stored", STORED.values(), ids=STORED)
def test_converted_factors_go_on_as_the_release_did(stored):
    model, new = pickle.loads(stored["model"]), pickle.loads(stored["new"])
    assert_allclose(model.coef, stored["coef"], rtol=1e-9, atol=1e-9)
    assert_allclose(model.run(*stored["future"]).predictions, stored["predictions"], 0, 1e-9)
    fresh = type(new)(**new.settings)
    assert_same_result(new.run(*stored["future"]), fresh.run(*stored["future"]), 1e-12)
