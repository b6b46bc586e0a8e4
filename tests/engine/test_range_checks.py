"""The check of many numbers at once, which reads them in two halves and a remainder."""

import numpy as np
import pytest

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

COUNT = 101


def tracker():
    return ff.AFLH(ff.OGD(step=0.1), ff.SquaredDistance(), 1)


@pytest.fixture(params=["rows", "copies"])
def feed(request):
    if request.param == "rows":
        return tracker().run
    return ff.Bank(tracker(), COUNT, lockstep=True).step


@pytest.mark.parametrize("bad", [np.nan, -np.inf, -1.01e30])
def test_a_bad_number_is_refused_in_any_place(feed, bad):
    for place in range(COUNT):
        y = np.zeros((COUNT, 1))
        y[place] = bad
        with pytest.raises(ValueError, match=rf"(row|copy) {place}\b"):
            feed(y)


def test_numbers_at_the_limit_are_taken_however_large_their_sum(feed):
    feed(np.full((COUNT, 1), 1e30))
