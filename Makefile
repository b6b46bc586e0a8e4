# Every target does its own set-up in .venv. It needs Python 3.10 or later and a C compiler.

PYTHON ?= python3
VENV ?= .venv
# What pip installs. .ci/run names a wheel.
PACKAGE ?= --no-build-isolation --editable .
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
LINTERS := $(VENV)/linters/bin

CYTHON_SOURCES := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
SHELL_SCRIPTS = $(shell find .ci -type f ! -name '*.py*')
ONE_THREAD := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1
PYTEST := $(ONE_THREAD) $(BIN)/python -m pytest --quiet
TEST := $(PYTEST) -n auto -p no:benchmark
BENCH := $(PYTEST) --benchmark-columns=min,median,rounds --benchmark-sort=name
OTHER_ISAS := $(BIN)/python -c 'import fastflh._engine as e; print(*set(e.available()) - {e.instruction_set()})'

BASELINE ?= .benchmarks/baseline
# How much more CPU time than the baseline a case may take.
REGRESSION ?= 20%
PLATFORMS ?= clang free-threaded windows aarch64 avx512
# The instruction set of `make dev`, and pytest's arguments if it is to run tests.
ISA ?= baseline
TESTS ?=
DEV := build/dev/$(ISA)

.PHONY: run build dev test test-all test-platforms lint lint-ci docs bench bench-save bench-check figures clean

run: build
	$(BIN)/fastflh compare

build: $(VENV)/.built

dev: $(VENV)/.dev
	test ! -d $(DEV)/lib || find $(DEV)/lib -name '*.py' -delete
	FASTFLH_BUILD_ISAS=$(ISA) CFLAGS=-O0 $(BIN)/python setup.py --quiet build --build-base $(DEV) --build-lib $(DEV)/lib
	$(if $(TESTS),PYTHONPATH=$(CURDIR)/$(DEV)/lib $(PYTEST) -p no:benchmark $(TESTS))

test: $(VENV)/.test
	$(TEST) -m "not slow"

test-all: test
	$(TEST) -m slow
	set -e; isas=$$($(OTHER_ISAS)); for isa in $$isas; do FASTFLH_ISA=$$isa $(TEST) -m width; done

test-platforms: $(VENV)/.conda
	bash .ci/platforms/run $(PLATFORMS)

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy
	FASTFLH_ISA=baseline $(BIN)/stubtest --ignore-missing-stub $(addprefix fastflh._engine.,core drive baseline)

lint-ci: $(LINTERS)/actionlint
	$(LINTERS)/actionlint -shellcheck $(LINTERS)/shellcheck
	$(LINTERS)/shellcheck --external-sources $(SHELL_SCRIPTS)

docs: $(VENV)/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	@echo "Open site/index.html in a browser."

bench: $(VENV)/.bench
	$(BENCH) bench

bench-save: $(VENV)/.bench
	$(BENCH) bench/test_regressions.py --save-baseline=$(BASELINE) --benchmark-save=baseline

bench-check: $(VENV)/.bench
	$(BENCH) bench/test_regressions.py --check-baseline=$(BASELINE) --regression=$(REGRESSION) --maxfail=5

figures: $(VENV)/.bench
	$(ONE_THREAD) $(BIN)/python bench/speed.py
	$(ONE_THREAD) $(BIN)/python bench/hedging.py
	$(ONE_THREAD) $(BIN)/python bench/files.py
	$(ONE_THREAD) $(BIN)/python bench/custom_learner.py

clean:
	rm -rf $(VENV) build dist site src/*.egg-info src/fastflh/_engine/*.so

$(VENV)/.tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=26.3'
	$(PIP) --group build
	touch $@

$(VENV)/.conda: $(VENV)/.tools
	$(PIP) --group conda
	touch $@

# Their makers do not publish these on PyPI.
$(LINTERS)/actionlint: | $(VENV)/.conda
	$(BIN)/python .ci/conda_forge.py $(VENV)/linters actionlint shellcheck

$(VENV)/.built: $(VENV)/.tools setup.py $(CYTHON_SOURCES) $(wildcard csrc/*.h)
	@echo "Installing the package. Compiling its engine takes a minute or two."
	$(PIP) $(PACKAGE)
	touch $@

$(VENV)/.dev: $(VENV)/.tools
	$(PIP) --group test
	$(PIP) --only-deps '.[all]'
	touch $@

$(VENV)/.docs: $(VENV)/.built
	$(PIP) --group docs 'fastflh[all]'
	touch $@

# The package is installed by now, so naming it only adds its extras.
$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.built
	$(PIP) --group test --group $* 'fastflh[all]'
	touch $@
