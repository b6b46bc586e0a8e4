"""The CPU probe. It is built without extra instructions, so any CPU can import it."""

cdef extern from "cpu.h":
    bint cpu_runs_avx2()
    bint cpu_runs_avx512()


def supported():
    """Return the instruction sets that this CPU runs, the fastest first."""
    runs = {"avx512": cpu_runs_avx512(), "avx2": cpu_runs_avx2(), "baseline": True}
    return [name for name in runs if runs[name]]
