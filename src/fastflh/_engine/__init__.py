"""The compiled engine. `simd` is its code with vectors, for the best set that this CPU runs."""

import importlib
import importlib.util
import os
import warnings
from typing import TYPE_CHECKING

from . import core, drive

__all__ = ["available", "core", "drive", "instruction_set", "simd"]


def available() -> list[str]:
    """Return the instruction sets that were built and that this CPU runs, the fastest first."""
    return [name for name in core.supported() if importlib.util.find_spec(f"{__name__}.{name}")]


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
    from . import baseline as simd
else:
    simd = importlib.import_module(f"{__name__}.{_CHOSEN}")

if simd.is_fallback and not os.environ.get("FASTFLH_ISA"):
    warnings.warn(
        "this fastflh was compiled by MSVC, or for a newer CPU, and is several times slower than "
        "it could be: install its wheel, or set FASTFLH_ISA=baseline to go on without this warning",
        RuntimeWarning,
        stacklevel=1,
    )


def instruction_set() -> str:
    """Return the name of the engine's build that is in use, which is the fastest for this CPU.

    To force another, set the environment variable `FASTFLH_ISA` before the import.

    Examples:
        >>> ff.instruction_set() in ("avx512", "avx2", "baseline")
        True
    """
    return _CHOSEN
