"""Finds a family by its name. Each built-in family is a module or package here, with a function called `kernel`."""

import functools
import importlib
import pkgutil

from uvkbench.model.family import FAMILIES, Family


def family_names() -> list[str]:
    return list(dict.fromkeys([*_built_in_names(), *FAMILIES]))


def find_family(name: str) -> Family | None:
    """The user's family of that name if there is one, or else the built-in one."""
    return FAMILIES.get(name) or built_in_family(name)


def built_in_family(name: str) -> Family | None:
    """The built-in family of that name, whatever the user has defined. It is imported on first use."""
    return importlib.import_module(f"{__name__}.{name}").kernel if name in _built_in_names() else None


@functools.cache
def _built_in_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name != "common"]
