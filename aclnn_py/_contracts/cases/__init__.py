"""Case families and references, by spec folder. docs/case-families.md tells how to write them."""
