"""Verified Vulkan compute benchmarks.

Names are imported on first use, so that the pytest plugin and `uvkbench --help` do not wait for NumPy or pandas.
`__init__.pyi` lists them, for this module and for type checkers alike.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
