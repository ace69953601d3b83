"""Sealed trials take turns in rounds. `run`, `tune`, `ab` and `measure` all time kernels this way."""
