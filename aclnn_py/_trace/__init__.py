"""Reads what ACLNN_SHIM_TRACE wrote. docs/trace.md has the format."""
