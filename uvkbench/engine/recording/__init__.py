"""A run as it is written down: its rows, its manifest, and what `--resume` must find unchanged."""
