"""Pickles name nothing that a later release could move, and keep what users add to a class."""

import copy
import dataclasses
import inspect
import io
import pickle
import re

import numpy as np
import pytest
import stored
from catalogue import LOSSES, domains, every_model, learners
from comparisons import assert_same_future, assert_same_result
from public_surface import public_objects

import fastflh as ff
import fastflh.river
import fastflh.sklearn


def names_in_pickle(value):
    """Return the names in fastflh that a pickle of `value` needs."""
    names = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Spy(io.BytesIO(pickle.dumps(value))).load()
    return {name for name in names if name.startswith("fastflh")}


@every_model
def test_a_models_pickle_needs_one_name(case):
    model = case.model()
    model.run(*case.data(3))
    assert names_in_pickle(model) == {"fastflh._rebuild"}


def test_pickles_of_parts_streams_and_results_need_one_name():
    parts = [*learners(2), *LOSSES, *domains(2), ff.streams.Jumps(100, seed=3)]
    result = Smoother(0.1).run([1.0, 2.0], record="weights")
    assert names_in_pickle([parts, result, Smoother(0.1).experts()]) == {"fastflh._rebuild"}
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert pickle.loads(pickle.dumps(parts, protocol)) == parts
        assert_same_result(pickle.loads(pickle.dumps(result, protocol)), result)


def test_a_newer_pickle_says_so():
    rebuild, (version, *description), _ = Smoother(0.1).__reduce__()
    with pytest.raises(ValueError, match="this pickle was written by a newer fastflh"):
        rebuild(version + 1, *description)
    with pytest.raises(ValueError, match="no class 'Oracle'; a newer fastflh may have it"):
        rebuild(version, "Oracle", {})


class Smoother(ff.AFLH):
    def __init__(self, rate):
        self._rate = rate
        super().__init__(ff.OGD(step=rate), ff.SquaredDistance(), 1, domain=LabelledBall(2.0, "b"))
        self.log, self.itself = [], self


@dataclasses.dataclass(frozen=True)
class LabelledBall(ff.Ball):
    label: str


@pytest.mark.parametrize(
    "duplicate", [lambda model: pickle.loads(pickle.dumps(model)), copy.deepcopy, ff.Model.copy]
)
def test_users_subclasses_and_attributes_survive(duplicate):
    model = Smoother(0.2)
    model.log.append(model.step(1.5))
    other = duplicate(model)
    assert type(other) is Smoother
    assert (other._rate, other.log, other.itself) == (0.2, [0.0], other)
    assert other.log is not model.log
    assert other._settings["domain"] == LabelledBall(2.0, "b")
    assert_same_future(other, model, [np.linspace(0, 3, 9)])
    assert names_in_pickle(model) == {"fastflh._rebuild"}

    plain = ff.Single(ff.OGD(step=0.1), ff.SquaredDistance(), 1)
    plain.symbol = "EURUSD"
    assert duplicate(plain).symbol == "EURUSD"


def test_pickles_of_functions_methods_and_values_name_public_paths():
    objects = public_objects()
    functions = {path: value for path, value in objects.items() if not isinstance(value, type)}
    methods = {
        f"{path}.{name}": method
        for path, kind in objects.items()
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("fastflh")
    }
    learner = fastflh.river.FLHRegressor()
    learner.learn_one({"x": 1.0}, 2.0)
    estimator = fastflh.sklearn.FLHRegressor().fit([[1.0], [2.0]], [2.0, 4.0])
    everything = [functions, methods, stored.values(), learner, estimator]
    assert names_in_pickle(everything) <= {*objects, *methods, "fastflh._rebuild"}
    assert pickle.loads(pickle.dumps([objects, methods])) == [objects, methods]
    assert pickle.loads(pickle.dumps(learner)).predict_one({"x": 1.0}) == 2


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_new_pickles_of_values_are_whole(protocol):
    values = stored.values()
    loaded = pickle.loads(pickle.dumps(values, protocol))
    assert loaded["status"] is values["status"]
    for name in ("sample", "experts", "worst"):
        assert type(loaded[name]) is type(values[name])
        np.testing.assert_equal(vars(loaded[name]), vars(values[name]))


@pytest.mark.parametrize("path", public_objects())
def test_the_source_of_all_that_is_public_can_be_shown(path):
    value = public_objects()[path]
    assert re.search(rf"^(class|def) {value.__name__}\b", inspect.getsource(value), re.MULTILINE)


@pytest.mark.parametrize("name", ["settings", "expert_coef", "last_change", "coef", "ctypes"])
@pytest.mark.parametrize(
    ("file", "attribute", "value"),
    [("others/subclass", "tag", "EURUSD"), ("banks/ready", "label", "ready")],
)
def test_a_stored_attribute_is_kept_beside_a_property_of_its_name(file, attribute, value, name):
    def spelled(text):
        return pickle.SHORT_BINUNICODE + bytes([len(text)]) + text.encode()

    content = stored.files(1)[f"{file}.pickle"]
    unframed = content[:2] + content[11:]  # A frame is optional, and would give the old length.
    loaded = pickle.loads(unframed.replace(spelled(attribute), spelled(name)))
    X = stored.arrays(stored.files(1)[f"{file}.npz"])["X"][0]
    for each in (loaded, copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded))):
        assert vars(each)[name] == value
        np.testing.assert_array_equal(each.predict(X), pickle.loads(content).predict(X))


@every_model
def test_a_reference_models_pickle_does_not_name_the_module_of_its_class(case):
    model = case.reference()
    assert f"{type(model).__module__}.{type(model).__name__}" not in names_in_pickle(model)
    assert type(pickle.loads(pickle.dumps(model))) is type(model)


def test_a_new_pickle_of_a_guarantee_gives_its_bounds():
    for guarantee in stored.values()["guarantees"]:
        loaded = pickle.loads(pickle.dumps(guarantee))
        assert loaded.dynamic_bound(90, 2.0) == guarantee.dynamic_bound(90, 2.0)


def test_a_subclass_with_its_own_constructor_predicts_before_its_first_row():
    model = stored.Tagged("EURUSD")
    assert (model.predict([1.0, 2.0]), model.window) == (0, 1)


@pytest.mark.parametrize("name", ["_state", "_shape", "_history", "_model", "_size", "_count"])
def test_a_subclass_may_keep_an_attribute_of_a_common_name(name):
    model = stored.Tagged("EURUSD")
    setattr(model, name, "its own")
    model.run(np.eye(3), [1.0, 2.0, 3.0])
    other = pickle.loads(pickle.dumps(model))
    assert (getattr(other, name), other.rounds) == ("its own", 2)
