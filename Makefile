# `make demo` and `make test` set up .venv by themselves. docs/contributing.md has the rest.
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
# Quoted, since the clone's path may have blanks.
BIN := '$(abspath $(VENV))/bin'
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
EDITABLE := $(INSTALL) --no-build-isolation -Cbuild-dir=build/dev -Ccmake.define.ACLNN_C_TESTS=ON -e
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cpp')

.DEFAULT_GOAL := build
.PHONY: build demo test test-c test-arm test-opinfo test-install bench lint format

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
	@for example in examples/report*.c examples/report*.py; do \
		echo; echo "== $$example"; $(BIN)/aclnn run "$$example" || exit; \
	done
	@echo; echo "== aclnn check"
	@$(BIN)/aclnn check InplaceCosh LogAddExp ReflectionPad1d VectorCast IsInf LogicalOr InplaceMaskedFillScalar

test: build $(VENV)/test.extra
	$(BIN)/pytest -q -n auto

# The C tests, plain and under the sanitizers. Then every operator under ASan and UBSan.
test-c: build $(VENV)/test.extra
	$(BIN)/ctest --test-dir build/dev --output-on-failure
	for sanitizers in address,undefined thread; do \
		folder=build/$${sanitizers%,*} && \
		cmake -B $$folder -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
			-DACLNN_C_TESTS=ON -DACLNN_SANITIZE=$$sanitizers && \
		ninja -C $$folder --quiet && ctest --test-dir $$folder --output-on-failure || exit; \
	done
	cmake --install build/address --prefix build/address/installed >/dev/null
	LD_PRELOAD="$$(cc -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 \
		aclnn check --level quick --home build/address/installed/_aclnn_native/home

test-arm: $(VENV)/tools.stamp
	tests/arm.sh

test-opinfo: build $(VENV)/test.extra
	$(BIN)/python tests/opinfo

test-install: $(VENV)/tools.stamp
	tests/install.sh

bench: build $(VENV)/bench.extra
	$(BIN)/python -m benchmarks --extras --out build/bench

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
