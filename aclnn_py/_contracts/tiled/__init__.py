"""Checks operators that `aclnn build` made. They have a definition in place of a spec."""
