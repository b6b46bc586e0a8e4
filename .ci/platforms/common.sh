# shellcheck shell=bash
# What the platforms share. Each runs from the top of the checkout, and keeps its files in $work.
set -euo pipefail

work=$PWD/build/platforms/$(basename "$0")
mkdir -p "$work"
export OPENBLAS_NUM_THREADS=1
unset FASTFLH_ISA PYTHONPATH

# in_time COMMAND...: an emulator can hang for ever, so kill it after TIME_LIMIT seconds.
in_time() {
    timeout --verbose --foreground --kill-after=10 "${TIME_LIMIT:-1800}" "$@"
}

# apt_install PACKAGE...: only asks for root if one is missing.
apt_install() {
    local installed as_root=()
    installed=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null) || true
    (($(grep -cx installed <<<"$installed") == $#)) && return
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" apt-get -qq install --no-install-recommends "$@"
}

# pip_install ARGUMENT...: install for the Python in $work/venv.
pip_install() {
    .venv/bin/python -m pip --python "$work/venv" install --quiet --only-binary :all: "$@"
}

# make_venv PYTHON: set up $work/venv, with the tools that build the engine.
make_venv() {
    # A new copy of Cython would compile everything again, so keep one that is for this Python.
    if [[ $(realpath -m "$work/venv/bin/python") != "$(realpath "$(command -v "$1")")" ]]; then
        "$1" -m venv --clear --without-pip "$work/venv"
    fi
    pip_install --group build
}

# build_package INSTRUCTION_SETS: build fastflh into $work/lib, as pip would.
build_package() {
    # Keep the compiled modules, which setuptools renews, but no module that has left src/.
    [[ ! -d $work/lib ]] || find "$work/lib" -type f ! -name '*.so' ! -name '*.pyd' -delete
    FASTFLH_BUILD_ISAS=$1 "$work/venv/bin/python" setup.py --quiet \
        build --build-base "$work/objects" --build-lib "$work/lib"
}

# debian_root ARCHITECTURE MACHINE PACKAGE...: unpack into $work/root a Debian with Python, these
# packages and the tests' wheels. It stays until this script or the requirements change.
debian_root() {
    local architecture=$1 machine=$2 root=$work/root apt=$work/apt recipe deb folder
    shift 2
    recipe=$(cat "${BASH_SOURCE[0]}" pyproject.toml /etc/debian_version - <<<"$*" | cksum)
    [[ -f $root/recipe && $(<"$root/recipe") == "$recipe" ]] && return

    # With a state of its own, apt fetches every dependency, and leaves this machine as it is.
    local options=(
        -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o "Dir::State=$apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$apt"
        -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)"
    )
    rm -rf "$root" "$apt"
    mkdir -p "$apt"/{lists,archives}/partial "$root"/usr/{bin,lib,lib64}
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install --download-only --no-install-recommends python3 libstdc++6 "$@"
    for folder in bin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
    for deb in "$apt"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$root"
    done

    pip_install --group platforms --target "$root/usr/lib/python3/dist-packages" \
        --platform "manylinux_2_28_$machine" --platform "manylinux2014_$machine"
    # Compiling the standard library is far quicker here than under an emulator.
    "$work/venv/bin/python" -m compileall -qq "$root"/usr/lib/python3.*
    echo "$recipe" >"$root/recipe"
}
