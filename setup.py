"""Build the engine once per instruction set. The rest of the configuration is in pyproject.toml.

FASTFLH_BUILD_ISAS=avx2 (or a comma-separated list) builds only those, which is quicker.
"""

import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ENGINE = Path("src/fastflh/_engine")

# No -march=native and no -ffast-math: a wheel must run elsewhere, and NaN must stay visible.
GNU_FLAGS = ["-ffp-contract=fast", "-fno-math-errno", "-Wno-psabi"]
# `cdef inline` must inline, or a constant size would not reach a kernel's loops.
GNU_FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline, unused))"]
# A sanitized build at -O3 takes many minutes to compile.
OPTIMISATION = ["-O1", "-g1"] if "-fsanitize" in os.environ.get("CFLAGS", "") else ["-O3", "-g0"]
# GCC would copy a few vectors as narrower pieces, and each later load of one would stall.
GCC_FLAGS = ["-fno-tree-loop-distribute-patterns"]
# Unroll the kernels of a constant size completely.
GCC_FLAGS += ["--param=max-completely-peeled-insns=1000"]
ISA_FLAGS = {
    "baseline": [],
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq", "-mavx512vl"],
}
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "boundscheck": False,
    "cdivision": True,
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "wraparound": False,
}


def instruction_sets() -> list[str]:
    # Windows builds use MSVC, and universal2 builds share their flags with Arm.
    is_x86_with_gnu_flags = sysconfig.get_platform().endswith("x86_64")
    possible = list(ISA_FLAGS) if is_x86_with_gnu_flags else ["baseline"]
    wanted = os.environ.get("FASTFLH_BUILD_ISAS", "").split(",")
    if wanted == [""]:
        return possible
    if not set(wanted) <= set(possible):
        raise SystemExit(f"FASTFLH_BUILD_ISAS must name some of {', '.join(possible)}")
    return wanted


def extension(name: str) -> Extension:
    sources = [*Path("csrc").glob("*.h"), *ENGINE.rglob("*.px[di]"), Path("setup.py")]
    return Extension(
        f"fastflh._engine.{name}",
        [f"{ENGINE.as_posix()}/{name}.pyx"],
        include_dirs=["csrc", np.get_include()],
        depends=sorted(source.as_posix() for source in sources),
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
            ("CYTHON_CLINE_IN_TRACEBACK", "0"),
        ],
        extra_compile_args=list(ISA_FLAGS.get(name, [])),
    )


class BuildEngine(build_ext):
    """Translate and compile in parallel, with the flags that the compiler at hand understands."""

    def build_extensions(self) -> None:
        # The C suits only the numpy that it was made with, so each --build-base has its own.
        folder = self.get_finalized_command("build").build_base
        translated = cythonize(self.extensions, build_dir=folder, compiler_directives=DIRECTIVES)
        flags = [] if self.compiler.compiler_type == "msvc" else self.gnu_flags()
        for module, in_c in zip(self.extensions, translated, strict=True):
            module.sources = in_c.sources
            module.extra_compile_args += flags
        self.parallel = self.parallel or True
        super().build_extensions()

    def gnu_flags(self) -> list[str]:
        return OPTIMISATION + GNU_FLAGS + (GCC_FLAGS if self.accepts(GCC_FLAGS) else [])

    def accepts(self, flags: list[str]) -> bool:
        # Not -E, which clang refuses beside the two -arch flags of python.org's macOS Python.
        command = [*self.compiler.compiler_so, *flags, "-fsyntax-only", "-x", "c", os.devnull]
        # Failing is no error here: a broken compiler gives its own message on the first real file.
        return subprocess.run(command, capture_output=True).returncode == 0


setup(
    ext_modules=[extension(name) for name in ["cpu", *instruction_sets()]],
    cmdclass={"build_ext": BuildEngine},
)
