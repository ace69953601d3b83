"""The `gives_up=` argument of a sweep or a family, which names a guarantee, such as accuracy, that a variant drops."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from uvkbench.model.errors import UsageError

# A dict from a variant to the words for what it gives up, or a function of axes that returns those words or None.
GivesUp = Mapping[str, str] | Callable[..., str | None]


def check_gives_up(rule: object, axes: Collection[str]) -> None:
    """Raise UsageError if the rule could not be applied to these axes."""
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
    """The text that follows a problem's name where the configurations that give this up are ranked apart."""
    return f" (giving up {gives_up})" if gives_up else ""
