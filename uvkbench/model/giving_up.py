"""`gives_up=` of a sweep or a family: what a configuration does not provide, though others do."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from uvkbench.model.errors import UsageError

# A few words for each variant that gives something up, or a function from axes, by name, to such words or None.
GivesUp = Mapping[str, str] | Callable[..., str | None]


def check_gives_up(rule: object, axes: Collection[str]) -> None:
    """Refuse a rule that could not be applied to these axes."""
    if isinstance(rule, Mapping):
        if rule and "variant" not in axes:
            raise UsageError("`gives_up` names variants, but no axis is named variant: give a function of the axes")
        for variant, words in rule.items():
            if not isinstance(words, str) or not words.strip():
                raise UsageError(f"`gives_up` takes a few words for {variant!r}, such as 'accuracy', not {words!r}")
    elif not callable(rule):
        raise UsageError(f"`gives_up` takes a dict from variant to a few words, or a function of axes, not {rule!r}")
    elif unknown := inspect.signature(rule).parameters.keys() - set(axes):
        raise UsageError(f"`gives_up` takes {', '.join(sorted(unknown))}, which is not an axis")


def given_up(rule: GivesUp | None, axes: Mapping[str, Any]) -> str:
    """What the configuration with these axes gives up, or "" if it gives up nothing."""
    if callable(rule):
        words = rule(**{name: axes.get(name) for name in inspect.signature(rule).parameters})
    else:
        words = (rule or {}).get(axes.get("variant", ""))
    if words and not isinstance(words, str):
        raise UsageError(f"`gives_up` must return a few words, such as 'accuracy', or None, not {words!r}")
    return " ".join((words or "").split())


def apart_text(gives_up: str) -> str:
    """What follows the name of a problem, for the configurations that give this up."""
    return f" (giving up {gives_up})" if gives_up else ""
