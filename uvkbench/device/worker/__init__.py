"""The worker: the code that calls the driver, in a process of its own and perhaps on another machine.

The host sends this code as it starts that process. It needs only Python 3.10 and the `vulkan` package, though the
Kompute back end also imports `kp` and NumPy.
`protocol.py` lists the requests that it answers.
"""
