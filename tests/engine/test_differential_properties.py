"""The engine against the reference, on generated settings and on awkward data."""

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from comparisons import assert_matches_reference
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

seeded = settings(max_examples=80, derandomize=True, database=None, deadline=None)
PROBLEMS = {dim: catalogue.valid_problems(dim) for dim in (1, 2, 4, 5)}
SCHEDULES = st.sampled_from(list(catalogue.SCHEDULES))


@st.composite
def cases(draw):
    dim = draw(st.sampled_from(list(PROBLEMS)))
    # The class comes first, or the many problems of OGD would crowd out the rest.
    cls = draw(st.sampled_from(list(dict.fromkeys(map(type, catalogue.learners(dim))))))
    learner, loss, domain = draw(st.sampled_from([p for p in PROBLEMS[dim] if type(p[0]) is cls]))
    schedule = draw(SCHEDULES)
    options = {"domain": domain, "delay": draw(st.integers(0, 3)), "on_missing": "skip"}
    if schedule != "Single":
        options["warm_start"] = not learner._warm_start_objection and draw(st.booleans())
        if draw(st.booleans()):
            options["zeta"] = draw(st.floats(0.01, 30))
        if loss == ff.SquaredError():
            options["vovk_bound"] = draw(st.none() | st.floats(0.5, 3))
    return catalogue.composed(schedule, learner, loss, dim, **options)


@seeded
@given(cases(), st.integers(1, 20), st.integers(0, 2**32), st.booleans(), st.integers(1, 4))
def test_any_options(case, rows, seed, has_gaps, every):
    data = case.data(rows, seed)
    data = streams.with_gaps(data, seed) if has_gaps else data
    weight = streams.row_weights(rows, seed)
    assert_matches_reference(case, data, weight=weight, every=every, tolerance=1e-6)


@seeded
@given(cases(), st.data())
def test_zeros_ties_and_repeated_rows(case, source):
    data = case.data(12)
    grid = st.sampled_from([0.0, 0.25, 0.5] if len(data) == 1 else [0.0, -0.25, 0.25, 0.125])
    coarse = source.draw(arrays(float, data[0].shape, elements=grid))
    if len(data) == 1:
        coarse[~coarse.any(axis=1), 0] = 1.0  # Price relatives may not all be 0.
    if case.cls is not ff.Single:
        # The automatic rate divides by the mean error, which here can be pure rounding.
        case.options["zeta"] = 1.5
    if case.stream is streams.price_relatives:
        coarse += 0.01  # Ruin has its own tests: it squares a gradient of 1e12.
    assert_matches_reference(case, (coarse, *data[1:]), tolerance=1e-6)


@seeded
@given(
    SCHEDULES,
    arrays(float, (2, 4), elements=st.sampled_from([-np.inf, -0.5, -0.1, 0, 0.1, 0.5, np.inf])),
    st.floats(0.05, 5),
    st.floats(1e-3, 10),
)
def test_ons_in_any_box(schedule, limits, gamma, eps):
    low, high = np.minimum(limits.min(axis=0), 0.5), np.maximum(limits.max(axis=0), -0.5)
    learner, box = ff.ONS(gamma=gamma, eps=eps), ff.Box(low, high)
    case = catalogue.composed(schedule, learner, ff.SquaredDistance(), 4, domain=box)
    assert_matches_reference(case, case.data(8), tolerance=1e-7)
