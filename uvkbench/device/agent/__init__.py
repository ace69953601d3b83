"""A driver on a machine with no Python: the worker stays here, and a small C program there makes its Vulkan calls.

`agent.c` is that program, and `build.py` compiles it. The other modules run in the worker.
"""
