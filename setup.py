"""Build the engine. The rest of the configuration is in pyproject.toml.

FASTFLH_BUILD_ISAS names the instruction sets to build, with commas between them, or is "all".
CFLAGS=-O0 gives an engine that builds in seconds, and runs ten times slower.
On Windows, CC=clang builds with a clang for MinGW, and not with MSVC.
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

WITHOUT_VECTORS = ["core", "drive"]
ISA_FLAGS = {
    "avx512": ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq", "-mavx512vl"],
    "avx2": ["-mavx2", "-mfma"],
    "baseline": [],
}
# No -march=native and no -ffast-math: a wheel must run elsewhere, and NaN must stay visible.
GNU_FLAGS = ["-ffp-contract=fast", "-fno-math-errno", "-Wno-psabi"]
FULL_SPEED = ["-O3", "-g0", "-DFORCE_INLINING"]
# For a baseline that runs only if the install moves to an old CPU.
FALLBACK = ["-Og", "-g0", "-DFALLBACK"]
# GCC would copy a few vectors as narrower pieces, and each later load of one would stall.
GCC_FLAGS = ["-fno-tree-loop-distribute-patterns"]
# Unroll the kernels of a constant size completely.
GCC_FLAGS += ["--param=max-completely-peeled-insns=1000"]
# Python passes on its own flags only to the compiler that built it.
MINGW_FLAGS = ["-DMS_WIN64", "-DNDEBUG", "-fwrapv"]
FLAGS_NOTE = "// Compiled with "
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "boundscheck": False,
    "cdivision": True,
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "freethreading_compatible": True,
    "wraparound": False,
}


def extension(name: str) -> Extension:
    headers = sorted(path.as_posix() for path in Path("csrc").glob("*.h"))
    return Extension(
        f"fastflh._engine.{name}",
        [f"src/fastflh/_engine/{name}.pyx"],
        include_dirs=["csrc", np.get_include()],
        depends=[*headers, "setup.py"],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
            ("CYTHON_CLINE_IN_TRACEBACK", "0"),
        ],
    )


def prepare(source: Path, flags: list[str]) -> None:
    """Put the attributes of csrc/compiler.h on the C functions, as Cython has no way to.

    The file also ends in its flags, so that other flags make it newer than what was compiled.
    """
    text = source.read_text("utf-8")
    marked = f"{text.partition(FLAGS_NOTE)[0]}{FLAGS_NOTE}{' '.join(flags)}\n"
    marked = re.sub(r"(?m)^static CYTHON_INLINE (?=[^(\n]*\b__pyx_f_)", "static KERNEL ", marked)
    if source.stem in ISA_FLAGS:  # No call from Python into these is part of a round.
        facing_python = r"(?m)^static (?=(int |PyObject \*)__pyx_(pw|pf|tp)_)"
        marked = re.sub(facing_python, "static COLD ", marked)
    if marked != text:
        source.write_text(marked, "utf-8")


class BuildEngine(build_ext):
    """Translate, and compile in parallel, with the flags that the compiler at hand understands."""

    def finalize_options(self) -> None:
        super().finalize_options()
        if os.name == "nt" and "clang" in os.environ.get("CC", ""):
            self.compiler = "mingw32"

    def run(self) -> None:
        everything = {module.name for module in self.extensions}
        super().run()
        # One that is left from an earlier build would be imported beside a newer core.
        for name in everything - {module.name for module in self.extensions}:
            Path(self.get_ext_fullpath(name)).unlink(missing_ok=True)

    def build_extensions(self) -> None:
        flags = self.flags_by_module()
        self.extensions = [own for own in self.extensions if own.name.rpartition(".")[2] in flags]
        # The C suits only the numpy that it was made with, so each --build-base has its own.
        folder = self.get_finalized_command("build").build_base
        translated = cythonize(
            self.extensions, build_dir=folder, include_path=["src"], compiler_directives=DIRECTIVES
        )
        for module, in_c in zip(self.extensions, translated, strict=True):
            source = Path(in_c.sources[0])
            module.sources, module.extra_compile_args = in_c.sources, flags[source.stem]
            prepare(source, flags[source.stem])
        self.parallel = self.parallel or True
        super().build_extensions()

    def flags_by_module(self) -> dict[str, list[str]]:
        if self.compiler.compiler_type == "msvc":
            self.warn("MSVC has no vector types, so this build will be far slower than a wheel")
            return {name: [] for name in ["baseline", *WITHOUT_VECTORS]}
        levels = self.instruction_sets() | dict.fromkeys(WITHOUT_VECTORS, FULL_SPEED)
        given = os.environ.get("CFLAGS", "")
        if "-O0" in given.split():
            levels = {name: ["-O0", "-g0"] for name in levels}
        elif "-fsanitize" in given:
            levels = {name: ["-O1", "-g1"] for name in levels}
        common = GNU_FLAGS + (GCC_FLAGS if self.accepts(GCC_FLAGS) else [])
        if self.compiler.compiler_type == "mingw32":
            common += MINGW_FLAGS
        return {name: level + common + ISA_FLAGS.get(name, []) for name, level in levels.items()}

    def instruction_sets(self) -> dict[str, list[str]]:
        """Return those to build, each with its level of optimisation."""
        # A universal2 build shares its flags with Arm.
        is_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
        possible = list(ISA_FLAGS) if is_x86 else ["baseline"]
        if wanted := os.environ.get("FASTFLH_BUILD_ISAS"):
            names = possible if wanted == "all" else wanted.split(",")
            if not set(names) <= set(possible):
                raise SystemExit(f"FASTFLH_BUILD_ISAS must be all, or among {', '.join(possible)}")
            return dict.fromkeys(names, FULL_SPEED)
        # AVX2 is always built, so that an image made on one server stays fast on another.
        levels = dict.fromkeys(possible, FULL_SPEED)
        if "avx512" in levels and not self.cpu_has("__AVX512VL__"):
            del levels["avx512"]
        if "avx2" in levels and self.cpu_has("__AVX2__"):
            levels["baseline"] = FALLBACK
        return levels

    def cpu_has(self, macro: str) -> bool:
        return self.accepts(["-march=native"], f"int defined = {macro};")

    def accepts(self, flags: list[str], code: str = "") -> bool:
        # Not -E, which clang refuses beside the two -arch flags of python.org's macOS Python.
        command = [*self.compiler.compiler_so, *flags, "-fsyntax-only", "-x", "c", "-"]
        # Failing is no error here: a broken compiler gives its own message on the first real file.
        return subprocess.run(command, input=code, text=True, capture_output=True).returncode == 0


setup(
    ext_modules=[extension(name) for name in [*ISA_FLAGS, *WITHOUT_VECTORS]],
    cmdclass={"build_ext": BuildEngine},
)
