"""Times verified kernels together, in rounds in which each has a short turn. All commands time kernels this way."""
