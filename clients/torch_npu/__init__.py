"""Runs PyTorch programs on "npu" through the unmodified torch_npu wheel."""
