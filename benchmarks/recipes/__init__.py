"""Inputs that the names of an operator's parameters do not settle, by subject."""

from benchmarks.recipes import elements, images, indexing, layers, products

__all__ = ["elements", "images", "indexing", "layers", "products"]
