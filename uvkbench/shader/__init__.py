"""Shaders: compiling them, caching them, and the one reader of SPIR-V that reflection and the emulator share."""
