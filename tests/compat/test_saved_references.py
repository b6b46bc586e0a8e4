"""A pickle of a reference model holds its inner objects as the release that wrote it had them.

For each class, saved/reference-*.pickle has such a pickle after 20 rows, the constructor's
arguments, 20 more rows, and what that release predicted for them.
"""

import pickle

import pytest
from catalogue import textbook
from numpy.testing import assert_allclose
from places import SAVED

from fastflh import reference

READY = ("Regressor", "KernelRegressor", "Classifier", "Tracker")


@pytest.mark.parametrize("name", reference.__all__)
@pytest.mark.parametrize("release", ["1.0.0", "1.1.0"])
def test_a_stored_reference_model_is_whole(release, name):
    stored = pickle.loads((SAVED / f"reference-{release}.pickle").read_bytes())[name]
    model, (arguments, options) = pickle.loads(stored["model"]), pickle.loads(stored["arguments"])
    kind = getattr(reference, name)
    new = kind(*arguments, **textbook(kind) | options)
    assert (type(model), model.settings, repr(model)) == (type(new), new.settings, repr(new))

    # Where the method has changed since, only the next prediction is the same.
    is_changed = model.settings.get("zeta") == "auto" or name in READY
    rows = 1 if is_changed else 20
    predictions = model.run(*stored["future"]).predictions
    assert_allclose(predictions[:rows], stored["predictions"][:rows], rtol=1e-8, atol=1e-8)

    model.reset()
    assert_allclose(model.run(*stored["future"]).losses, new.run(*stored["future"]).losses)
