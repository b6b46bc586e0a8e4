name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        job: [tests, lint, sanitizers]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # .ci/packaging has pip clone the checkout
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The last one becomes python3, and .ci/packaging installs into the oldest.
          python-version: |
            3.10
            3.11
      - run: bash .ci/run ${{ matrix.job }}

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - if: runner.os == 'Windows'
        name: Put clang for MinGW on the path
        run: |
          C:\msys64\usr\bin\bash -lc "pacman -Sy --noconfirm mingw-w64-clang-x86_64-clang"
          Add-Content $env:GITHUB_PATH C:\msys64\clang64\bin
        shell: pwsh
      - run: python -m pip install "cibuildwheel>=4,<5"
      - run: python -m cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl
          if-no-files-found: error
