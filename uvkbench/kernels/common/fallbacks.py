"""What a family's default falls back on, where a device cannot run what it prefers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from uvkbench import Capabilities
from uvkbench.kernels.common.groups import FEWEST_LANES, GUARANTEED_LOCAL_SIZE

Axes = Mapping[str, Any]

_SMALL = {"local_size": GUARANTEED_LOCAL_SIZE}
# What the variants with subgroup operations need. Vulkan promises none of it.
_SUBGROUP_FEATURES = {"subgroupArithmetic", "subgroupBallot", "subgroupShuffle", "subgroupVote"}


@dataclass(frozen=True)
class Portable:
    """A family's `prefers` function that also lists what to try on a limited device.

    The choices are, in order: the axes that `rule` returns, the family's own default arguments, and those arguments
    with a workgroup of 128. On a device whose subgroups are narrow or lack operations, the variant named by
    `without_subgroups` comes last.
    """

    rule: Callable[..., Axes] | None = None
    without_subgroups: str | None = None

    def __call__(self, capabilities: Capabilities, **arguments: Any) -> list[Axes]:
        is_small = capabilities.max_workgroup() < 256
        is_poor = capabilities.subgroup_size < FEWEST_LANES or _SUBGROUP_FEATURES - set(capabilities.features)
        sizes: list[Axes] = [{}, _SMALL] if is_small or self.rule else [{}]
        variants = [{}, {"variant": self.without_subgroups}] if self.without_subgroups and is_poor else [{}]
        fallbacks = [{**variant, **size} for variant in variants for size in sizes]
        preferred = [self.rule(capabilities, **arguments)] if self.rule else []
        # The engine ends with the default arguments anyway, so they need not be listed alone.
        return [*preferred, *fallbacks] if any(fallbacks) else preferred
