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

# The C tests, plain and under the sanitizers.
test-c: $(VENV)/tools.stamp
	for sanitizers in "" address,undefined thread; do \
		folder=build/c-tests-$$(echo $$sanitizers | tr , -) && \
		cmake -B $$folder -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
			-DACLNN_C_TESTS=ON -DACLNN_WERROR=ON -DACLNN_SANITIZE=$$sanitizers && \
		ninja -C $$folder --quiet && ctest --test-dir $$folder --output-on-failure || exit; \
	done

bench: build $(VENV)/test.extra
	python -m benchmarks.kernels

lint: build $(VENV)/lint.extra $(VENV)/test.extra
	ruff format --check .
	ruff check .
	mypy
	clang-format --dry-run --Werror $(C_FILES)
	run-clang-tidy.py -quiet -p build/dev '$(CURDIR)/csrc/'

format: $(VENV)/lint.extra
	ruff format .
	clang-format -i $(C_FILES)
