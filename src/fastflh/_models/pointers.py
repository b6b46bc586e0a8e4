"""The protocol of a model or a bank as C function pointers, for numba and other compiled code."""

import ctypes
import enum
from collections.abc import Callable
from typing import NamedTuple

from .._engine import core


class Status(enum.IntEnum):
    """What a call through `ctypes` returns. Unless it is OK, a row was not learned."""

    OK = 0
    REFUSED = 1
    """A wrong size, or a value that `step` would refuse."""
    BUSY = 2
    """Another thread is using the model."""
    DIVERGED = 3
    """`step` would raise FloatingPointError."""
    FAILED = 4
    """The model reached its memory limit, or a user's function raised an exception."""


class Address(int):
    """The address of a model or a bank, which keeps it alive."""

    model: core.Guarded

    def check(self, status: int) -> None:
        if Status(status) is Status.OK:
            return
        if status == Status.BUSY:
            raise RuntimeError("the model was busy; give each thread its own copy()")
        raise self.model._failure or ValueError("no call to this model has failed")

    def __reduce__(self) -> str:
        raise TypeError("an address means nothing elsewhere: pickle or copy the model instead")


class Pointers(NamedTuple):
    """C functions that return a `Status`, and the `state` that is their first argument.

        predict(state, x, x_size, out, out_size)
        update(state, x, x_size, y, y_size, weight)
        step(state, x, x_size, y, y_size, weight, out, out_size)

    `x`, `y` and `out` point to contiguous float64 numbers. Without features, `x_size` is 0.
    """

    state: Address
    predict: Callable[..., int]
    update: Callable[..., int]
    step: Callable[..., int]

    def check(self, status: int) -> None:
        """Raise the exception that the status of the model's last failed call stands for."""
        self.state.check(status)


class BankPointers(NamedTuple):
    """The functions of `Pointers`, whose arrays now have a row per copy, and one more:

        coef(state, out, out_size)

    If copies fail, the others still finish the tick, and `out` has NaN for those that failed.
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
        [_ARRAY * 2, _ROW, _ROW + _ARRAY, _ARRAY], core.native_addresses(), strict=True
    )
]


def pointers_to(model: core.Model) -> Pointers:
    return Pointers(_address_of(model), *_FUNCTIONS[:-1])


def pointers_to_bank(bank: core.Bank) -> BankPointers:
    return BankPointers(_address_of(bank), *_FUNCTIONS)


def _address_of(target: core.Guarded) -> Address:
    address = Address(id(target))
    address.model = target
    return address
