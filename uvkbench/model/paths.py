"""The folders of the cache, and of the built-in shaders and benchmarks, which an installed package has in `_data`."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent
SHADERS = ROOT / "shaders"
# The shaders that the engine itself runs. This path stays the same when `ab` points SHADERS at another checkout.
PROBES = SHADERS / "probe"
BENCHMARKS = ROOT / "benchmarks"


def cache_folder() -> Path:
    return Path(os.environ.get("UVKBENCH_CACHE") or platformdirs.user_cache_dir("uvkbench"))
