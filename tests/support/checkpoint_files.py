"""Checkpoints taken apart and put together as docs/checkpoints.md says, without fastflh's help."""

import hashlib
import json
import struct

import numpy as np

import fastflh as ff

VERSION = 3


def take_apart(content):
    """Return the header, without its list of arrays, and the arrays."""
    magic, version, size, header_size = struct.unpack_from("<8sQQQ", content)
    assert (magic, size) == (b"\x89fastflh", len(content))
    assert 1 <= version <= VERSION
    assert content[-32:] == hashlib.sha256(content[:-32]).digest()
    header = json.loads(content[32 : 32 + header_size])
    numbers, arrays = np.frombuffer(content[32 + header_size : -32], "<f8").copy(), {}
    for name, shape in header.pop("arrays").items():
        taken, numbers = np.split(numbers, [np.prod(shape, dtype=int)])
        arrays[name] = taken.reshape(shape)
    assert len(numbers) == 0
    return header, arrays


def put_together(header, arrays, version=VERSION):
    """Return a file with a valid checksum. A header's own "arrays" wins over the true shapes."""
    text = json.dumps({"arrays": {name: array.shape for name, array in arrays.items()}} | header)
    numbers = b"".join(array.astype("<f8").tobytes() for array in arrays.values())
    return sealed(text.encode(), numbers, version)


def sealed(text, numbers, version=VERSION):
    size = 32 + len(text) + len(numbers) + 32
    content = struct.pack("<8sQQQ", b"\x89fastflh", version, size, len(text)) + text + numbers
    return content + hashlib.sha256(content).digest()


def own_functions(model):
    """Return the arguments that `load` needs for this model."""
    loss = model._settings.get("loss")
    kernel = getattr(model._settings.get("learner"), "kernel", None)
    functions = {"loss": loss} if isinstance(loss, ff.Custom | ff.CustomScore) else {}
    if kernel is not None and not type(kernel).__module__.startswith("fastflh"):
        functions["kernel"] = kernel
    return functions


def saved_and_loaded(model, path):
    model.save(path)
    return ff.load(path, **own_functions(model))
