"""The contract checker. It reaches a library through the public C interface alone."""
