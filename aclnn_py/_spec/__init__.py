"""Reads the catalog and the operator specs. The build uses this too, so it needs only the
standard library."""
