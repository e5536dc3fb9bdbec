# Every target installs what it needs first, on Debian 12, as root or through sudo.
#
#   make build       the tools, in build/bin, and the Python package, in build/python
#   make wheel       a wheel that needs nothing else on the machine, in build-wheel/dist
#   make demo        compile and run a small model
#   make test        unit, pass and end-to-end tests
#   make test-full   those, and real models against ONNX Runtime (several GB of downloads)
#   make fuzz        fuzz every parser under the sanitizers, for ten minutes each
#   make lint        check formatting, static analysis and types
#   make format      reformat the sources
#   make bench       time real models against other runtimes, and write build/results/report.html

VENV ?= .venv
PYTHON := $(VENV)/bin/python
TENSMITH := build/bin/tensmith
CXX_SOURCES = $(shell find $(filter-out build%,$(wildcard */)) -name releases -prune -o \
  \( -name '*.[ch]' -o -name '*.cpp' \) -print)

.PHONY: build tools wheel demo test test-full fuzz lint format bench configure packages

build: build/python.configured
	cmake --build build

# The tools without the unit tests.
tools: configure
	cmake --build build --target tensmith tensmith-runtime

# ARGS=--config-settings=cmake.define.TENSMITH_BUILD_COMPILER=OFF leaves the compiler out.
wheel: $(VENV)/build.installed $(VENV)/wheel.installed | packages
	rm -rf build-wheel/linked build-wheel/dist
	$(PYTHON) -m pip wheel . --no-deps --no-build-isolation --wheel-dir=build-wheel/linked $(ARGS)
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair -w build-wheel/dist build-wheel/linked/*.whl

demo: tools
	$(TENSMITH) compile examples/digits/digits.onnx -o build/digits.tsm
	@echo; echo "Which digit is this?"; cat examples/digits/sample.txt; echo
	$(TENSMITH) run build/digits.tsm --input=@examples/digits/sample.npy
	@echo
	$(TENSMITH) benchmark build/digits.tsm --input=@examples/digits/sample.npy

test: build $(VENV)/test.installed
	ctest --test-dir build --output-on-failure --no-tests=error --parallel $$(nproc)
	lit-22 --verbose --succinct compiler
	$(PYTHON) -m pytest --numprocesses=logical

test-full: test $(VENV)/models.installed $(VENV)/peers.installed .venv-tensorflow/installed
	$(PYTHON) -m pytest -m full

fuzz: build-fuzz/seeds
	cmake --preset fuzz
	cmake --build build-fuzz --target tensmith-fuzz
	$(PYTHON) -m tests.fuzz $(ARGS)

# The files that the tests write.
build-fuzz/seeds: | build $(VENV)/test.installed
	mkdir -p $(@D)
	$(PYTHON) -m pytest --numprocesses=logical --basetemp=$@

# clang-tidy reads the generated and precompiled headers, so it needs the build.
lint: build $(VENV)/test.installed
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	@clang-format-22 --dry-run --Werror $(CXX_SOURCES)
	scripts/tidy -hide-progress

format: $(VENV)/test.installed
	@clang-format-22 -i $(CXX_SOURCES)
	$(PYTHON) -m ruff check --select I --fix
	$(PYTHON) -m ruff format

bench: build $(VENV)/test.installed $(VENV)/models.installed $(VENV)/peers.installed
	build/bin/tensmith-suite $(or $(ARGS),run --preset=x86_64 --out=build/results)

configure: build/build.ninja

build/build.ninja: CMakePresets.json | packages
	cmake --preset default

build/python.configured: $(VENV)/build.installed | configure
	cmake -B build -DTENSMITH_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(PYTHON))
	@touch $@

packages:
	@scripts/install-packages

# Debian's own Python, which the pinned versions are for.
$(PYTHON): | packages
	/usr/bin/python3 -m venv $(VENV)

$(VENV)/peers.installed: PIP_FLAGS := --no-deps
$(VENV)/%.installed: scripts/requirements/%.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS) -r $<
	@touch $@

# TensorFlow limits the versions of packages that the others share, so it has its own environment.
.venv-tensorflow/installed: scripts/requirements/tensorflow.txt | packages
	/usr/bin/python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# Two pips must not write to one environment at once. The builds and tests are parallel inside.
.NOTPARALLEL:
