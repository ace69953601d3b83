"""Shaders: compiling them, caching them, and reading what a SPIR-V module declares and needs."""
