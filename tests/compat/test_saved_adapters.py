"""Pickles of the scikit-learn and river adapters keep loading, so their private names are fixed.

Never rewrite saved/adapters.pickle. Running this file writes it if it is missing.
"""

import pickle

import numpy as np
import pytest
from places import SAVED

import fastflh.river
import fastflh.sklearn
from fastflh import reference

ADAPTERS = SAVED / "adapters.pickle"
X = np.sin(np.arange(40.0).reshape(20, 2) ** 2)
LABELS = {"Regressor": X @ [1.0, -2.0], "Classifier": X[:, 0] > 0}
LEARNED = 12


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("kind", LABELS)
def test_stored_adapters_go_on_as_the_twin_does(kind):
    y, twin = LABELS[kind], getattr(reference, kind)()
    twin.run(X, y)
    estimator, learner = pickle.loads(ADAPTERS.read_bytes())[kind]
    estimator.partial_fit(X[LEARNED:], y[LEARNED:])
    _teach(learner, X[LEARNED:], y[LEARNED:])
    row = dict(enumerate(X[0]))
    if kind == "Regressor":
        predictions = estimator.predict(X[:1])[0], learner.predict_one(row)
    else:
        predictions = estimator.predict_proba(X[:1])[0, 1], learner.predict_proba_one(row)[True]
    assert predictions == pytest.approx([twin.predict(X[0])] * 2, abs=1e-8)


def _teach(learner, rows, labels):
    for row, label in zip(rows, labels, strict=True):
        learner.learn_one(dict(enumerate(row)), label)
    return learner


if __name__ == "__main__":
    adapters = {
        kind: (
            getattr(fastflh.sklearn, f"FLH{kind}")().fit(X[:LEARNED], y[:LEARNED]),
            _teach(getattr(fastflh.river, f"FLH{kind}")(), X[:LEARNED], y[:LEARNED]),
        )
        for kind, y in LABELS.items()
    }
    with ADAPTERS.open("xb") as file:
        pickle.dump(adapters, file, protocol=4)
