"""Which Python modules are a project's own, and not those of its environment."""

import sys
import sysconfig
from pathlib import Path
from types import ModuleType

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def file_of(module: ModuleType) -> Path | None:
    """None for a module with no file, the running script, and what is installed."""
    file = getattr(module, "__dict__", {}).get("__file__")
    is_script = module is sys.modules.get("__main__")
    return Path(file) if isinstance(file, str) and not is_script and not is_installed(Path(file)) else None


def is_installed(path: Path) -> bool:
    """A project often holds its own virtual environment."""
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or path.is_relative_to(_STANDARD_LIBRARY)
