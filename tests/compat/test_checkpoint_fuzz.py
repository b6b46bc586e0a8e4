"""Files that were altered and given a valid checksum again, so that the damage reaches the engine.

Such a file is refused, or it loads as a model that runs or says why not. Nothing may crash or hang,
and loading takes little memory. FASTFLH_FUZZ multiplies the number of files.
"""

import contextlib
import copy
import datetime
import io
import math
import operator
import os
import random
import tracemalloc

import numpy as np
import pytest
from catalogue import every_model
from checkpoint_files import own_functions, put_together, sealed, take_apart
from paths import in_either_form, lockstep, tables

import fastflh as ff
from fastflh._checkpoint import codec

pytestmark = [
    pytest.mark.slow,
    pytest.mark.engine,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

FILES = 40 * int(os.environ.get("FASTFLH_FUZZ", "1"))

NUMBERS = [0, 1, -1, 2, 7, 0.5, 1e-300, 1e-30, 1e30, 1e308, -1e308, math.inf, math.nan]
SIZES = [10**4, 10**8, 2**31, 2**53, 2**63, 2**64 + 1, 10**39]
OTHERS = [None, True, "", "auto", [], [[]], [1, 2], {}, {"given": "loss"}, {"part": "Simplex"}]
PARTS = [{"part": name, "settings": {}} for name in ("Simplex", "Logistic", "Ridge", "Linear")]


def places(tree):
    """Yield (container, key) for every value in nested dicts and lists."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def with_another_setting(header, arrays, chance):
    container, key = chance.choice(list(places(header)))
    if chance.random() < 0.1:
        del container[key]
    else:
        container[key] = chance.choice(NUMBERS + SIZES + OTHERS + PARTS)
    return put_together(header, arrays)


def with_a_large_size(header, arrays, chance):
    sizes = [(tree, key) for tree, key in places(header) if type(tree[key]) is int]
    for container, key in chance.sample(sizes, chance.choice([1, 2])):
        container[key] = chance.choice(SIZES)
    for described in (header, *header.get("members", ())):
        described["settings"]["memory_limit"] = 10**30
    return put_together(header, arrays)


def with_other_numbers(header, arrays, chance):
    numbers = chance.choice([array for array in arrays.values() if array.size]).reshape(-1)
    where = chance.choice([0, -1, chance.randrange(len(numbers)), slice(None)])
    numbers[where] = chance.choice(NUMBERS + SIZES)
    return put_together(header, arrays)


def with_another_shape(header, arrays, chance):
    name = chance.choice(list(arrays))
    array = arrays.pop(name)
    shaped = [array[1:], array[..., 1:], array.T, array[None], np.zeros(()), np.tile(array, 2)]
    arrays[chance.choice([name] * 9 + ["other"])] = chance.choice(shaped)
    return put_together(header, arrays)


def with_another_byte(header, arrays, chance):
    content = put_together(header, arrays)
    body, header_size = bytearray(content[32:-32]), int.from_bytes(content[24:32], "little")
    body[chance.randrange(len(body))] = chance.randrange(256)
    return sealed(body[:header_size], body[header_size:])


DAMAGE = [
    with_another_setting,
    with_a_large_size,
    with_other_numbers,
    with_another_shape,
    with_another_byte,
]


def assert_refused_or_usable(sound, run, peak, **functions):
    pieces, refused, ran = take_apart(sound), 0, 0
    for seed in range(FILES):
        damage = DAMAGE[seed % len(DAMAGE)]
        content = damage(*copy.deepcopy(pieces), random.Random(f"{seed} {len(sound)}"))
        tracemalloc.reset_peak()
        try:
            loaded = codec.read(io.BytesIO(content), "the file", **functions)
        except ValueError:
            refused += 1
        except MemoryError as error:
            assert "above the memory_limit" in str(error), seed  # noqa: PT017
        else:
            with contextlib.suppress(ValueError, TypeError, FloatingPointError, MemoryError):
                run(loaded)
                ran += 1
            repr(loaded)
            for held in map(loaded.__getitem__, loaded) if type(loaded) is ff.Panel else [loaded]:
                _ = held.window if type(held) is ff.Bank else held.experts()
                with contextlib.suppress(FloatingPointError):
                    assert np.isfinite(held.coef).all()
        assert peak() < 2**27, seed
    assert min(refused, ran) > 0


@every_model
def test_an_altered_file_is_refused_or_gives_a_usable_model(case, traced_peak):
    model, data, file = case.model(delay=1), case.data(12), io.BytesIO()
    model.run(*data)
    codec.write(model, file)
    run = operator.methodcaller("run", *data)
    assert_refused_or_usable(file.getvalue(), run, traced_peak, **own_functions(model))


@in_either_form
@pytest.mark.parametrize("holder", ["bank", "panel"])
def test_so_is_that_of_a_bank_or_a_panel(case, holder, traced_peak, tmp_path):
    many, run = lockstep(case, 3, delay=1), operator.methodcaller("run", *tables(case, 12, 3))
    if holder == "panel":
        keys = ["a", ("b", 2), datetime.date(2024, 2, 29)] * 4
        many = ff.Panel(case.model(delay=1))
        run = operator.methodcaller("run", *case.data(12), by=keys)
    run(many)
    many.save(tmp_path / "many.flh")
    assert_refused_or_usable((tmp_path / "many.flh").read_bytes(), run, traced_peak)
