"""Where the built-in shaders and benchmarks are: inside the package when installed, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent
SHADERS = ROOT / "shaders"
# The engine's own shaders. They stay ours when `ab` takes SHADERS from another checkout.
PROBES = SHADERS / "probe"
BENCHMARKS = ROOT / "benchmarks"
