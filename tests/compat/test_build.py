"""setup.py with other people's compilers, which a script imitates, on an empty engine."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the compilers are shell scripts")

SETUP = Path(__file__).parents[2] / "setup.py"
SETS = ("baseline", "avx2", "avx512")
GCC_ONLY = "-fno-tree-loop-distribute-patterns"

# Each imitation is the arms of a `case` over the compiler's arguments, and the code of a probe.
GCC = ""
APPLE_CLANG = f"""
    *-arch*-arch*" -E "*) fail "cannot use 'cpp-output' output with multiple -arch options" ;;
    *{GCC_ONLY}*) fail "unknown argument: '{GCC_ONLY}'" ;;
"""
WITHOUT_AVX512 = "*__AVX512*) fail undeclared ;;"
WITHOUT_AVX2 = "*__AVX*) fail undeclared ;;"
BROKEN = '*) fail "invalid active developer path" ;;'

COMPILER = """
fail() { echo "error: $1" >&2; exit 1; }
case "$* $(case "$*" in *-fsyntax-only*) cat ;; esac)" in %s
esac
echo "$*" >>commands
while [ $# -gt 1 ]; do
    if [ "$1" = -o ]; then touch "$2"; fi
    shift
done
"""


def build(folder, imitation, flags="", sets="baseline"):
    shutil.copy2(SETUP, folder)
    engine = folder / "src" / "fastflh" / "_engine"
    engine.mkdir(parents=True, exist_ok=True)
    for name in ("core", "drive", *SETS):
        (engine / f"{name}.pyx").open("a").close()
    (folder / "cc").write_text(COMPILER % imitation)
    compiler = shlex.join(["sh", str(folder / "cc")])
    changes = {"CC": compiler, "LDSHARED": compiler, "CFLAGS": flags}
    environment = (
        os.environ | changes | {"FASTFLH_BUILD_ISAS": sets, "_PYTHON_HOST_PLATFORM": "linux-x86_64"}
    )
    command = [sys.executable, "setup.py", "build_ext"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def engine_flags(folder):
    commands = (folder / "commands").read_text().splitlines()
    (command,) = (command for command in commands if "baseline.c " in command)
    return command.split()


def levels(folder):
    """Return each compiled instruction set's level of optimisation, which is the last given."""
    commands = (folder / "commands").read_text()
    return dict(re.findall(rf"({'|'.join(SETS)})\.c .*(-O\w)", commands))


@pytest.mark.parametrize(
    ("cpu", "sets", "flags", "expected"),
    [
        (GCC, "", "", {"avx512": "-O3", "avx2": "-O3", "baseline": "-Og"}),
        (WITHOUT_AVX512, "", "", {"avx2": "-O3", "baseline": "-Og"}),
        (WITHOUT_AVX2, "", "", {"avx2": "-O3", "baseline": "-O3"}),
        (WITHOUT_AVX512, "all", "-O2", dict.fromkeys(SETS, "-O3")),
        (GCC, "avx2", "-O0", {"avx2": "-O0"}),
    ],
)
def test_a_build_optimises_what_its_cpu_runs(tmp_path, cpu, sets, flags, expected):
    result = build(tmp_path, cpu, flags, sets)
    assert result.returncode == 0, result.stderr
    assert levels(tmp_path) == expected


def test_a_build_keeps_nothing_that_was_made_with_other_flags(tmp_path):
    assert build(tmp_path, GCC).returncode == build(tmp_path, GCC, sets="").returncode == 0
    assert levels(tmp_path)["baseline"] == "-Og"
    assert build(tmp_path, GCC).returncode == 0
    assert levels(tmp_path)["baseline"] == "-O3"
    built = {path.name.partition(".")[0] for path in tmp_path.rglob("*.so")}
    assert built == {"core", "drive", "baseline"}


def test_gcc_gets_its_own_flags(tmp_path):
    result = build(tmp_path, GCC)
    assert result.returncode == 0, result.stderr
    assert {"-O3", GCC_ONLY} <= set(engine_flags(tmp_path))


def test_clang_builds_for_two_architectures_at_once(tmp_path):
    result = build(tmp_path, APPLE_CLANG, "-arch arm64 -arch x86_64")
    assert result.returncode == 0, result.stderr
    assert {"-O3", "arm64", "x86_64"} <= set(engine_flags(tmp_path))


def test_a_broken_compiler_is_heard(tmp_path):
    result = build(tmp_path, BROKEN)
    assert result.returncode != 0
    assert "invalid active developer path" in result.stderr
    assert "Traceback" not in result.stderr
