"""`make bench`. docs/performance.md has the method and the results."""

import os

# NumPy is compared on one thread only, and its BLAS reads this when it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
