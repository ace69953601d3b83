"""What an emulated device is like."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from uvkbench.model.errors import UsageError

WIDTHS = (1, 2, 4, 8, 16, 32, 64, 128)
STEP_LIMIT = 2_000_000
# As a message lists them.
OPTIONS = ":forward, :reverse or :steps=LIMIT"


class Order(StrEnum):
    """How a dispatch's workgroups take turns. Vulkan allows all three."""

    # In lock step. If one seems to be waiting for another, the dispatch starts again as FORWARD.
    TOGETHER = "together"
    # Each finishes before the next starts.
    FORWARD = "forward"
    REVERSE = "reverse"


@dataclass(frozen=True)
class Settings:
    """`reported` is gl_SubgroupSize, and `running` the invocations that a subgroup really gets.

    step_limit: the instructions after which a batch is taken never to end.
    work_limit: if set, a dispatch that takes more steps than this, weighted by their lanes, is given up as too large.
    """

    reported: int
    running: int
    order: Order = Order.TOGETHER
    step_limit: int = STEP_LIMIT
    work_limit: int | None = None

    def __post_init__(self) -> None:
        if self.reported not in WIDTHS:
            raise UsageError(f"a subgroup size is a power of two from 1 to {WIDTHS[-1]}, not {self.reported}")
        if not 1 <= self.running <= self.reported:
            raise UsageError(f"a subgroup of {self.reported} can run 1 to {self.reported} lanes, not {self.running}")
        if self.step_limit < 1:
            raise UsageError(f"the step limit must be at least 1, not {self.step_limit}")

    def with_option(self, text: str) -> Self | None:
        """With one option of a device's name, given without its colon. None if there is no such option."""
        if match := re.fullmatch(r"steps=(\d{1,18})", text):
            return replace(self, step_limit=int(match[1]))
        return replace(self, order=Order(text)) if text in list(Order) else None
