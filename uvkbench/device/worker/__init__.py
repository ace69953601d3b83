"""The code that runs beside the driver, in another process and perhaps on another machine.

It is sent there at the start. It needs Python 3.10 and `vulkan`; only the Kompute back end imports `kp` and NumPy.
`protocol.py` lists the requests that it answers.
"""
