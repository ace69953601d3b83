"""Compiles a Kernel's shaders and binds its buffers, which gives the Jobs that a device runs."""
