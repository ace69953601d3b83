"""The built-in families. Each is a module or package with a `kernel` function, written on the public API alone."""

import importlib
import pkgutil

from uvkbench.model.family import FAMILIES, Family


def family_names() -> list[str]:
    built_in = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "common"]
    return list(dict.fromkeys([*built_in, *FAMILIES]))


def find_family(name: str) -> Family | None:
    """A built-in family is imported on first use. One of the user's with the same name stands in its place."""
    if name not in FAMILIES and name in family_names():
        importlib.import_module(f"{__name__}.{name}")
    return FAMILIES.get(name)
