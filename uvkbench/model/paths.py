"""Where the cache is, and the built-in shaders and benchmarks: in the package when installed, or else beside it."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent
SHADERS = ROOT / "shaders"
# The engine's own shaders. They stay ours when `ab` takes SHADERS from another checkout.
PROBES = SHADERS / "probe"
BENCHMARKS = ROOT / "benchmarks"


def cache_folder() -> Path:
    return Path(os.environ.get("UVKBENCH_CACHE") or platformdirs.user_cache_dir("uvkbench"))
