"""A first benchmark for a shader, written from its reflection."""
