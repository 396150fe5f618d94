"""Real aclnn clients, run unmodified on the shim."""
