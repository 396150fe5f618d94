# llama.cpp's CANN backend on the shim. See docs/llama-cpp.md.
.PHONY: llama-cpp llama-cpp-speed

llama-cpp: build $(VENV)/torch.extra
	$(BIN)/python -m clients.llama_cpp ops overruns kernels gpt2 speed

llama-cpp-speed: build $(VENV)/torch.extra
	$(BIN)/python -m clients.llama_cpp speed
