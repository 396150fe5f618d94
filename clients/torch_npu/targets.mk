# torch_npu on the shim. See docs/torch-npu.md.
.PHONY: torch-npu torch-npu-quick torch-npu-speed

# An environment of its own, because `import torch` loads torch_npu wherever it is installed.
TORCH_NPU_VENV ?= build/torch-npu
TORCH_NPU_PYTHON := $(abspath $(TORCH_NPU_VENV))/bin/python

$(TORCH_NPU_VENV)/installed.stamp: clients/torch_npu/requirements.txt
	$(PYTHON) -m venv $(TORCH_NPU_VENV)
	$(TORCH_NPU_PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

torch-npu: build $(TORCH_NPU_VENV)/installed.stamp
	$(BIN)/python -m clients.torch_npu $(TORCH_NPU_PYTHON)

torch-npu-quick: build $(TORCH_NPU_VENV)/installed.stamp
	$(BIN)/python -m clients.torch_npu --quick $(TORCH_NPU_PYTHON)

# OpenMP's own default, so that "cpu" runs as it would without us.
torch-npu-speed: build $(TORCH_NPU_VENV)/installed.stamp
	GOMP_SPINCOUNT=300000 $(BIN)/aclnn run -- $(TORCH_NPU_PYTHON) -m clients.torch_npu.speed
