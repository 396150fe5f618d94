"""Makes everything that follows from the specs, the catalog and the public headers."""
