"""setup.py with other people's compilers, which a script imitates, on an empty engine."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the compilers are shell scripts")

SETUP = Path(__file__).parents[2] / "setup.py"
GCC_ONLY = "-fno-tree-loop-distribute-patterns"

# Each imitation is the arms of a `case` over the compiler's arguments.
GCC = ""
APPLE_CLANG = f"""
    *-arch*-arch*" -E "*) fail "cannot use 'cpp-output' output with multiple -arch options" ;;
    *{GCC_ONLY}*) fail "unknown argument: '{GCC_ONLY}'" ;;
"""
BROKEN = '*) fail "invalid active developer path" ;;'

COMPILER = """
fail() { echo "error: $1" >&2; exit 1; }
case "$*" in %s
esac
echo "$*" >>commands
while [ $# -gt 1 ]; do
    if [ "$1" = -o ]; then touch "$2"; fi
    shift
done
"""


def build(folder, imitation, flags=""):
    shutil.copy(SETUP, folder)
    engine = folder / "src" / "fastflh" / "_engine"
    engine.mkdir(parents=True)
    for name in ("cpu", "baseline"):
        (engine / f"{name}.pyx").touch()
    (folder / "cc").write_text(COMPILER % imitation)
    compiler = shlex.join(["sh", str(folder / "cc")])
    changes = {"CC": compiler, "LDSHARED": compiler, "CFLAGS": flags}
    environment = os.environ | changes | {"FASTFLH_BUILD_ISAS": "baseline"}
    command = [sys.executable, "setup.py", "build_ext"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def engine_flags(folder):
    commands = (folder / "commands").read_text().splitlines()
    (command,) = (command for command in commands if "baseline.c " in command)
    return command.split()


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
