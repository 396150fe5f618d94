# `make demo` and `make test` set up .venv by themselves. docs/contributing.md has the rest.
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
# Quoted, since the clone's path may have blanks.
BIN := '$(abspath $(VENV))/bin'
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
EDITABLE := $(INSTALL) --no-build-isolation -Cbuild-dir=build/dev -Ccmake.define.ACLNN_C_TESTS=ON -e
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cpp' 'examples/*.asc' 'benchmarks/*.asc')

.DEFAULT_GOAL := build
.PHONY: build demo test test-c test-address test-thread test-arm test-opinfo test-install
.PHONY: test-bench abi opinfo-floors bench wheels lint format

$(VENV)/tools.stamp: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) scikit-build-core cmake ninja cffi numpy build
	touch $@

# The extras of pyproject.toml, each installed once.
$(VENV)/%.extra: $(VENV)/tools.stamp
	$(EDITABLE) '.[$*]'
	touch $@

build: $(VENV)/tools.stamp
	$(EDITABLE) .

demo: build
	@for example in examples/report*.c examples/report*.py examples/kernels/*.asc; do \
		echo; echo "== $$example"; $(BIN)/aclnn run "$$example" || exit; \
	done
	@echo; echo "== aclnn check"
	@$(BIN)/aclnn check InplaceCosh LogAddExp ReflectionPad1d VectorCast IsInf LogicalOr InplaceMaskedFillScalar

test: build $(VENV)/test.extra
	$(BIN)/pytest -q -n auto

test-c: build
	$(BIN)/ctest --test-dir build/dev --output-on-failure

# The C tests and the operators' tests, under ASan and UBSan or under TSan.
test-address test-thread: test-%: $(VENV)/test.extra
	tests/sanitize.sh $*

# Adds new functions, types, constants and observed dtypes to tests/abi/snapshots.
abi: build
	$(BIN)/python tests/abi/snapshot.py

test-arm: $(VENV)/tools.stamp
	tests/arm.sh

test-opinfo: build $(VENV)/test.extra
	$(BIN)/python tests/opinfo

opinfo-floors: build $(VENV)/test.extra
	$(BIN)/python tests/opinfo --raise-floors

test-install: $(VENV)/test.extra $(VENV)/wheels.extra
	tests/install.sh

# Every operator's row builds, and agrees with PyTorch. No time is judged.
test-bench: build $(VENV)/bench.extra
	$(BIN)/python -m benchmarks --size 64K --dtype float32 >/dev/null

wheels: $(VENV)/wheels.extra
	packaging/wheel.sh x86_64
	packaging/wheel.sh aarch64

bench: build $(VENV)/bench.extra
	$(BIN)/python -m benchmarks --extras --out build/bench
	$(BIN)/aclnn run --threads 1 benchmarks/kernel_add.asc
	$(BIN)/python -m benchmarks.ranks

lint: build $(VENV)/lint.extra $(VENV)/test.extra $(VENV)/bench.extra
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/run-clang-tidy.py -quiet -hide-progress -p build/dev '$(CURDIR)/csrc/'

format: $(VENV)/lint.extra
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(C_FILES)

-include clients/*/targets.mk
