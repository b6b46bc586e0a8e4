"""The base class of learners, losses, domains, kernels and streams."""

import dataclasses
from collections.abc import Callable
from typing import Any

from .._base.description import Described


@dataclasses.dataclass(frozen=True, repr=False)
class Part(Described):
    """An immutable bundle of settings. It holds no state, so any number of models can share it."""

    def __repr__(self) -> str:
        fields = sorted(dataclasses.fields(self), key=lambda field: bool(field.kw_only))
        shown = (
            f"{field.name}={value!r}" if field.kw_only else repr(value)
            for field in fields
            if (value := getattr(self, field.name)) != field.default
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _check(self, check: Callable[[str, Any], object], *names: str) -> None:
        """Replace each named setting by its checked form. None passes where it is the default."""
        for name in names:
            value = getattr(self, name)
            if value is not None or self.__dataclass_fields__[name].default is not None:
                object.__setattr__(self, name, check(f"{type(self).__name__}'s {name}", value))
