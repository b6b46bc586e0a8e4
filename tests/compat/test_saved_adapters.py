"""Pickles of the scikit-learn and river adapters keep loading, and keep learning."""

import pickle

import numpy as np
import pytest
from places import SAVED
from stored import VERSIONS, adapters_predictions, arrays, data_in, files, run_river

X = np.sin(np.arange(40.0).reshape(20, 2) ** 2)
LABELS = {"Regressor": X @ [1.0, -2.0], "Classifier": X[:, 0] > 0}
LEARNED = 12


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("kind", LABELS)
def test_stored_adapters_predict_as_they_did_and_go_on(kind):
    expected = arrays(files(1)["adapters.npz"])
    estimator, learner = pickle.loads((SAVED / "adapters.pickle").read_bytes())[kind]
    predictions = adapters_predictions(estimator, learner, expected["row"])
    assert predictions == pytest.approx(expected[kind], abs=1e-8)

    rows, labels, model = X[LEARNED:], LABELS[kind][LEARNED:], estimator.model_.copy()
    model.run(rows, labels)
    estimator.partial_fit(rows, labels)
    for row, label in zip(rows, labels, strict=True):
        learner.learn_one(dict(enumerate(row)), label)
    assert model.rounds == len(X)
    predictions = adapters_predictions(estimator, learner, expected["row"])
    assert predictions == pytest.approx([model.predict(expected["row"][0])] * 2, abs=1e-8)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_stored_adaptive_regressor_goes_on(version):
    model = pickle.loads(files(version)["own/adaptive.pickle"])
    expected = arrays(files(version)["own/adaptive.npz"])
    assert run_river(model, data_in(expected)) == pytest.approx(expected["predictions"], abs=1e-8)
