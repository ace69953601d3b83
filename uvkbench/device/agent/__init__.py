"""Use a driver on a machine that has no Python, such as a phone.

The worker stays on this machine, and a small C program on the other one, the agent, makes its Vulkan calls. `agent.c`
is that program, `build.py` compiles it, and `transport.py` starts the worker. The other modules run in the worker.
"""
