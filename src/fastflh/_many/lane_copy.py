"""What `bank[i]` is when the copies are in lanes."""

import functools
import inspect
import operator
from typing import Any, NoReturn

from .._engine import drive
from .._models.in_lanes import InLanes, refusal


class LaneCopy:
    """Stands for a copy: each use takes a model out of the lanes, and puts back what changes."""

    __slots__ = ("__weakref__", "_bank", "_lanes", "_place")

    def __init__(self, bank: drive.Bank, lanes: InLanes, place: int) -> None:
        for name, value in {"_bank": bank, "_lanes": lanes, "_place": place}.items():
            object.__setattr__(self, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._lanes.models[0])

    def __getattr__(self, name: str) -> Any:
        if name == "ctypes":
            raise AttributeError(refusal("be called from compiled code"))
        if inspect.isroutine(method := getattr(self.__class__, name, None)):
            return functools.wraps(method)(functools.partial(self._call, name))
        return getattr(self._snapshot(), name)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise TypeError(refusal("keep attributes"))

    def __eq__(self, other: object) -> bool:
        return type(other) is LaneCopy and (other._bank, other._place) == (self._bank, self._place)

    def __hash__(self) -> int:
        return hash((id(self._bank), self._place))

    def __dir__(self) -> list[str]:
        return dir(self._snapshot())

    def __repr__(self) -> str:
        return repr(self._snapshot())

    def __reduce_ex__(self, protocol: object) -> Any:
        return self._snapshot().__reduce__()

    def _snapshot(self) -> Any:
        return self._bank._alone(self._lanes.snapshot, self._place)

    def _call(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        method = operator.methodcaller(name, *arguments, **options)
        return self._bank._alone(self._lanes.call, self._place, method)
