# `make demo` and `make test` set up .venv by themselves. docs/contributing.md has the rest.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cpp')

.PHONY: build demo test test-c bench lint format

$(VENV)/tools.stamp: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) scikit-build-core cmake ninja cffi
	touch $@

# The extras of pyproject.toml, each installed once.
$(VENV)/%.extra: $(VENV)/tools.stamp
	$(INSTALL) --no-build-isolation -Cbuild-dir=build/dev -e '.[$*]'
	touch $@

build: $(VENV)/tools.stamp
	$(INSTALL) --no-build-isolation -Cbuild-dir=build/dev -e .

demo: build
	@for example in examples/report*; do echo; echo "== $$example"; aclnn run $$example || exit; done

test: build $(VENV)/test.extra
	pytest -n auto

bench: build $(VENV)/test.extra
	python -m benchmarks

lint: build $(VENV)/lint.extra $(VENV)/test.extra
	ruff format --check .
	ruff check .
	mypy
	clang-format --dry-run --Werror $(C_FILES)
	run-clang-tidy.py -quiet -p build/dev '$(CURDIR)/csrc/'

format: $(VENV)/lint.extra
	ruff format .
	clang-format -i $(C_FILES)
