"""Runs llama.cpp's CANN backend, unmodified, on the shim. See docs/llama-cpp.md."""
