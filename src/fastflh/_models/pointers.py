"""The protocol of a model or a bank as C function pointers, for compiled callers."""

import ctypes
import enum
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .._base.description import VERSION, rebuild
from .._engine import drive


def get_include() -> str:
    """Return the folder that Cython's `include_path` needs for `cimport fastflh`.

    docs/compiled-loops.md describes the calls.

    Examples:
        >>> from pathlib import Path
        >>> Path(ff.get_include(), "fastflh", "__init__.pxd").exists()
        True
    """
    return str(Path(__file__).parents[2])


class Status(enum.IntEnum):
    """What a call through `Model.ctypes` or `Bank.ctypes` returns, since C cannot raise.

    `model.ctypes.check(status)` raises the exception that Python would have raised.

    Attributes:
        OK: 0. That includes a row that `on_missing="skip"` passes over.
        REFUSED: 1. A wrong size, a value that `step` would refuse, or a model whose `dim` is not
            yet known. Nothing changed.
        BUSY: 2. Another thread is using the model. Nothing changed.
        DIVERGED: 3. `step` would raise `FloatingPointError`. The model keeps its finished rounds.
        FAILED: 4. The model reached its memory limit, or a function of yours raised an exception.
            The model keeps its finished rounds.

    Examples:
        >>> pointers = ff.Regressor(2).ctypes
        >>> ff.Status(pointers.predict(pointers.state, None, 0, None, 0)).name  # x has no numbers
        'REFUSED'
    """

    OK = 0
    REFUSED = 1
    BUSY = 2
    DIVERGED = 3
    FAILED = 4

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return rebuild, (VERSION, "Status", {"value": self.value})


class Address(int):
    """The address of a model or a bank, which keeps it alive."""

    model: drive.Guarded

    def __new__(cls, model: drive.Guarded) -> "Address":
        address = super().__new__(cls, id(model))
        address.model = model
        return address

    def check(self, status: int) -> None:
        if Status(status) is Status.OK:
            return
        if status == Status.BUSY:
            raise RuntimeError("the model was busy; give each thread its own copy()")
        raise self.model._failure or ValueError("no call to this model has failed")

    def __reduce__(self) -> str:
        raise TypeError("an address means nothing elsewhere: pickle or copy the model instead")


class Pointers(NamedTuple):
    """A named tuple of C functions that return a `Status`, and the `state` that they take first:

        int predict(void *state, double *x, ssize_t x_size, double *out, ssize_t out_size);
        int update(void *state, double *x, ssize_t x_size, double *y, ssize_t y_size,
                   double weight);
        int step(void *state, double *x, ssize_t x_size, double *y, ssize_t y_size,
                 double weight, double *out, ssize_t out_size);

    Its method `check(status)` raises the exception that Python would have raised.

    - Arrays must be float64 and contiguous, which nothing can check. Without features, `x_size` is
      0. Sizes and values are checked as in Python, and `out` is written only on success.
    - `state` keeps the model alive, and stays valid across `reset()`. A copy of it in an array is a
      bare address, so keep the model yourself.
    - The functions are the same for all models. For `numba.prange`, pass one `step` and an array of
      states, with one model per thread at a time.
    - A call takes the GIL only to grow the model, to call a function of yours, or to record a
      failure. So a thread that waits for other threads' calls must not hold the GIL. `prange`
      releases it.
    """

    state: Address
    predict: Callable[..., int]
    update: Callable[..., int]
    step: Callable[..., int]

    def check(self, status: int) -> None:
        """Raise the exception that the status of the model's last failed call stands for."""
        self.state.check(status)


class BankPointers(NamedTuple):
    """A named tuple like `Model.ctypes`, with one more function, which writes `Bank.coef`:

        int coef(void *state, double *out, ssize_t out_size);

    Each array holds a row for each copy, and its size counts all the numbers. If copies fail, the
    others still finish the tick, and `out` has NaN for those that failed.
    """

    state: Address
    predict: Callable[..., int]
    update: Callable[..., int]
    step: Callable[..., int]
    coef: Callable[..., int]

    def check(self, status: int) -> None:
        """Raise the exception that the status of the bank's last failed call stands for."""
        self.state.check(status)


_ARRAY = ctypes.POINTER(ctypes.c_double), ctypes.c_ssize_t
_ROW = *_ARRAY, *_ARRAY, ctypes.c_double
_FUNCTIONS = [
    ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *arguments)(address)
    for arguments, address in zip(
        [_ARRAY * 2, _ROW, _ROW + _ARRAY, _ARRAY], drive.native_addresses(), strict=True
    )
]


def pointers_to(model: drive.Model) -> Pointers:
    return Pointers(Address(model), *_FUNCTIONS[:-1])


def pointers_to_bank(bank: drive.Bank) -> BankPointers:
    return BankPointers(Address(bank), *_FUNCTIONS)
