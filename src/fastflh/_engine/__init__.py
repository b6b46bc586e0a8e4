"""The compiled engine. `core` is its build for the best instruction set that this CPU runs."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from . import cpu

__all__ = ["available", "core", "instruction_set"]


def available() -> list[str]:
    """Return the instruction sets that were built and that this CPU runs, the fastest first."""
    return [name for name in cpu.supported() if importlib.util.find_spec(f"{__name__}.{name}")]


def _choose() -> str:
    options = available()
    if not options:
        raise ImportError("fastflh was built for no instruction set that this CPU runs")
    wanted = os.environ.get("FASTFLH_ISA") or options[0]
    # Importing a build that the CPU cannot run would kill the process.
    if wanted not in options:
        raise ImportError(f"FASTFLH_ISA is {wanted!r}, but here it can be: {', '.join(options)}")
    return wanted


_CHOSEN = _choose()

if TYPE_CHECKING:
    from . import baseline as core
else:
    core = importlib.import_module(f"{__name__}.{_CHOSEN}")


def instruction_set() -> str:
    """Return the name of the engine's build that is in use, which is the fastest for this CPU.

    To force another, set the environment variable `FASTFLH_ISA` before the import.

    Examples:
        >>> ff.instruction_set() in ("avx512", "avx2", "baseline")
        True
    """
    return _CHOSEN
