"""The compile and bind stages: from a Kernel to the Job that a device runs."""
