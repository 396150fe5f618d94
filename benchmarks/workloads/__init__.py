"""The fixed list of what is measured. docs/performance.md says how it was chosen."""

from benchmarks.workloads import elementwise, images, movement, products, rows
from benchmarks.workloads.registry import WORKLOADS

__all__ = ["WORKLOADS", "elementwise", "images", "movement", "products", "rows"]
