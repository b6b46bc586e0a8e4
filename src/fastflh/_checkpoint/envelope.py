"""A checkpoint's bytes: a prefix, a JSON header, float64 arrays and a checksum.

docs/checkpoints.md gives the layout. The prefix and the checksum are the same in every version, so
that a newer file can be told from a damaged one.
"""

import hashlib
import json
import math
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from .._base.description import VERSION, check_version
from .._base.typing import Floats

_MAGIC = b"\x89fastflh"
_PREFIX = struct.Struct("<8sQQQ")  # the magic, the version, the file's size, the header's size
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_NUMBER = np.dtype("<f8")

# Arithmetic on integers of any length could take any time. No setting is above 1e30.
_MOST_DIGITS = 40
_MOST_AXES = 4


def write(file: BinaryIO, header: dict[str, Any], arrays: dict[str, Floats]) -> None:
    checksum = hashlib.sha256()
    for piece in _pieces(header, arrays):
        checksum.update(piece)
        file.write(piece)
    file.write(checksum.digest())


def read(file: BinaryIO, name: str) -> tuple[int, memoryview, memoryview]:
    """Return the version, the header and the numbers of a whole, unaltered file."""
    prefix = file.read(_PREFIX.size)
    if not _MAGIC.startswith(prefix[: len(_MAGIC)]):
        raise ValueError(f"{name} is not a fastflh checkpoint, or its first bytes were altered")
    if len(prefix) < _PREFIX.size:
        raise ValueError(f"{name} is truncated: it has only {len(prefix)} bytes")
    _, version, size, header_size = _PREFIX.unpack(prefix)
    rest = memoryview(file.read())
    if (found := len(prefix) + len(rest)) < size:
        raise ValueError(f"{name} is truncated or altered: it has {found:,} of {size:,} bytes")
    body, checksum = rest[:-_CHECKSUM_SIZE], hashlib.sha256(prefix)
    checksum.update(body)
    if checksum.digest() != rest[-_CHECKSUM_SIZE:]:
        raise ValueError(f"{name} was altered or damaged: its checksum does not match")
    check_version(version, name)
    if version < 1 or found != size or header_size > len(body):
        raise ValueError(f"{name} was altered: its prefix does not describe it")
    return version, body[:header_size], body[header_size:]


def parse(text: memoryview, numbers: memoryview) -> tuple[dict[str, Any], dict[str, Floats]]:
    """Return the header and the arrays, which are views of `numbers`."""
    header = json.loads(str(text, "utf-8"), parse_int=_short_integer)
    if not isinstance(header, dict) or not isinstance(header.get("arrays"), dict):
        raise ValueError("its header lists no arrays")
    shapes = header.pop("arrays")
    for name, shape in shapes.items():
        if not _is_shape(shape):
            raise ValueError(f"the shape of {name!r:.60} is {shape!r:.60}")
    if sum(map(math.prod, shapes.values())) * _NUMBER.itemsize != len(numbers):
        raise ValueError("the shapes of its arrays do not add up to its size")
    arrays, offset = {}, 0
    for name, shape in shapes.items():
        arrays[name] = np.frombuffer(numbers, _NUMBER, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return header, arrays


def _pieces(header: dict[str, Any], arrays: dict[str, Floats]) -> Iterator[bytes | memoryview]:
    shapes = {name: array.shape for name, array in arrays.items()}
    text = json.dumps({**header, "arrays": shapes}).encode()
    text += b" " * (-len(text) % _NUMBER.itemsize)  # so that the arrays are aligned
    numbers_size = sum(array.size for array in arrays.values()) * _NUMBER.itemsize
    size = _PREFIX.size + len(text) + numbers_size + _CHECKSUM_SIZE
    yield _PREFIX.pack(_MAGIC, VERSION, size, len(text))
    yield text
    for array in arrays.values():
        yield np.ascontiguousarray(array, _NUMBER).reshape(-1).view(np.uint8).data


def _is_shape(shape: object) -> bool:
    return (
        isinstance(shape, list)
        and len(shape) <= _MOST_AXES
        and all(type(length) is int and length >= 0 for length in shape)
    )


def _short_integer(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError(f"it holds an integer of {len(digits):,} digits")
    return int(digits)
