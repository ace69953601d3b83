"""The built-in families. Each module's `kernel(*arrays, **axes)` builds what `uvkbench.evaluate` runs."""
