import dataclasses
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest

import fastflh as ff
from fastflh import regret, streams

KINDS = [getattr(streams, name) for name in streams.__all__ if name not in ("Sample", "Stream")]
POINT_KINDS = [kind for kind in KINDS if "features" in kind.__dataclass_fields__]
EVERY_STREAM = [kind(1000, dim) for kind in KINDS for dim in (1, 150)] + [
    kind(1000, 150, features=True, bounded=True) for kind in POINT_KINDS
]


@pytest.mark.parametrize("stream", EVERY_STREAM, ids=repr)
def test_chunks_pickles_and_iteration_give_the_same_bits(stream):
    whole = stream.sample()
    for size in (7, 436, 437, 5000):  # At dim=150 a block has 436 rows.
        chunks = list(pickle.loads(pickle.dumps(stream)).chunks(size))
        assert {len(chunk.y) for chunk in chunks[:-1]} <= {size}
        for name, array in vars(whole).items():
            if array is not None:
                assert np.array_equal(np.concatenate([vars(c)[name] for c in chunks]), array)
    pieces = [piece if isinstance(piece, tuple) else (piece,) for piece in stream]
    for array, parts in zip(whole.data, zip(*pieces, strict=True), strict=True):
        assert np.array_equal(np.concatenate(parts), array)
    assert len(whole.y) == 1000
    assert not np.array_equal(dataclasses.replace(stream, seed=1).sample().y, whole.y)


@pytest.mark.parametrize("kind", KINDS)
def test_a_trillion_rounds_take_the_memory_of_a_chunk(kind):
    tracemalloc.start()
    rows = sum(len(chunk.y) for chunk in itertools.islice(kind(10**12, 64).chunks(1000), 30))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 30_000
    assert peak < 8e6  # The rows read would take 15 MB for each array.


@pytest.mark.parametrize("kind", POINT_KINDS)
@pytest.mark.parametrize("features", [False, True])
def test_the_path_stays_in_the_ball_and_the_noise_has_its_size(kind, features):
    stream = kind(30_000, 3, radius=0.5, noise=0.1, bounded=True, features=features)
    sample = stream.sample()
    assert np.linalg.norm(sample.path, axis=1).max() <= 0.5 + 1e-12
    signal = (sample.X * sample.path).sum(axis=1) if features else sample.path
    np.testing.assert_allclose(sample.signal, signal, atol=1e-15)
    assert np.abs(sample.y - signal).max() <= 0.1 * np.sqrt(3)
    gaussian = dataclasses.replace(stream, bounded=False).sample()
    assert np.array_equal(gaussian.path, sample.path)
    assert [np.std(s.y - signal) for s in (sample, gaussian)] == pytest.approx([0.1, 0.1], 0.02)


def test_jumps_land_uniformly_in_the_ball():
    path = streams.Jumps(4000, 3, count=3999, radius=2).sample().path
    assert np.mean(np.linalg.norm(path, axis=1) < 1) == pytest.approx(1 / 8, abs=0.02)


def test_the_noise_is_independent_of_the_path_and_the_features():
    sample = streams.RandomWalk(4000, step=1e-4, features=True).sample()
    draws = [(sample.y - sample.signal)[1:], np.diff(sample.path[:, 0]), sample.X[1:, 0]]
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(3), atol=0.07)


def test_each_path_has_its_shape():
    assert regret.path_variation(streams.Still(100, 2).sample().path) == 0
    jumps = streams.Jumps(1000, 150, count=4).sample().path
    assert (np.flatnonzero(np.diff(jumps[:, 0])) + 1).tolist() == [200, 400, 600, 800]
    steps = np.diff(streams.RandomWalk(1000, 150, step=1e-4).sample().path, axis=0)
    assert steps.std() == pytest.approx(1e-4, rel=0.02)
    assert np.abs(steps).max() < 6e-4  # No seam between blocks.
    wave = streams.SmoothDrift(10_000, cycles=3).sample().path
    assert regret.path_variation(wave) == pytest.approx(12, rel=1e-3)
    # sin(2.1 pi / (u + 0.05)) crosses 0 wherever 2.1 / (u + 0.05) is one of 3, ..., 41.
    doppler = streams.Doppler(10_007).sample().path[1:]
    assert np.count_nonzero(np.diff(np.sign(doppler))) == 39


@pytest.mark.parametrize(
    ("variation", "moves"), [(0, None), (1e-9, 3), (0.7, None), (33.3, None), (33.3, 50), (20, 10)]
)
def test_a_given_variation_is_met_exactly(variation, moves):
    path = streams.GivenVariation(1000, 150, variation=variation, moves=moves).sample().path
    assert regret.path_variation(path) == pytest.approx(variation, rel=1e-9)
    assert np.linalg.norm(path, axis=1).max() <= 1 + 1e-12

    stream = streams.DriftingFunction(1000, 2, variation=variation, moves=moves)
    sample, gram = stream.sample(), stream.kernel(stream.anchors, stream.anchors)
    steps = np.diff(sample.path, axis=0)
    assert np.sqrt((steps @ gram * steps).sum(axis=1)).sum() == pytest.approx(variation, rel=1e-5)
    np.testing.assert_allclose((sample.path @ gram * sample.path).sum(axis=1), 1)
    values = (stream.kernel(sample.X, stream.anchors) * sample.path).sum(axis=1)
    np.testing.assert_allclose(sample.signal, values, atol=1e-14)


def test_gaussian_process_labels_are_white_under_their_covariance():
    kernel, whitened = ff.Gaussian(0.4), []
    for seed in range(400):
        X, y = (
            streams.GaussianProcess(6, 2, kernel=kernel, reg=0.1, sites=9, seed=seed).sample().data
        )
        whitened.append(np.linalg.solve(np.linalg.cholesky(np.eye(6) + kernel(X, X) / 0.1), y))
    np.testing.assert_allclose(np.cov(np.transpose(whitened)), np.eye(6), atol=0.25)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: streams.Still(0), "rounds must be at least 1"),
        (lambda: streams.Still(1e6), "rounds must be an integer"),
        (lambda: streams.Still(10, seed=None), "seed must be an integer"),
        (lambda: streams.Still(10, noise=np.nan), "noise must be between"),
        (lambda: streams.Still(10).chunks(0), "size must be at least 1"),
        (lambda: streams.Jumps(4, count=4), "room for 3 changes"),
        (lambda: streams.GivenVariation(10, variation=19), "cannot be covered in 9 moves"),
        (lambda: streams.DriftingFunction(10, kernel=ff.Linear()).sample(), "too few functions"),
        (lambda: streams.GaussianProcess(9, kernel=lambda a, b: -a @ b.T).sample(), "semi-def"),
    ],
)
def test_bad_settings_are_explained(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
