"""The settings of an emulated device: its subgroup size, schedule, precision and limits."""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from uvkbench.emulator.journal import Journal, Suspect
from uvkbench.emulator.printout import Printer
from uvkbench.model.errors import UsageError
from uvkbench.model.job import Triple

WIDTHS = (1, 2, 4, 8, 16, 32, 64, 128)
STEP_LIMIT = 2_000_000
# The options of a device's name, as an error message lists them.
OPTIONS = ":together, :forward, :reverse, :seed=N, :lax or :steps=LIMIT"


class Order(StrEnum):
    """How workgroups, their subgroups and the lanes at an atomic take turns. Vulkan allows all four."""

    # In lock step.
    TOGETHER = "together"
    # Each workgroup finishes before the next starts, and subgroups run ahead of each other between barriers.
    FORWARD = "forward"
    REVERSE = "reverse"
    SEEDED = "seed"


@dataclass(frozen=True)
class Settings:
    """How an emulated device runs shaders.

    reported, running: the value of gl_SubgroupSize, and the invocations that a subgroup really gets.
    order: the schedule that the device's name asks for. None runs as TOGETHER, and lets `check` try the others.
    lax: whether `mediump` has 16 bits, and built-in functions are computed from the formulas that Vulkan allows.
    spared: lines that keep full precision under `lax`, and that read `running` as gl_SubgroupSize.
    step_limit: the instructions after which a batch is taken never to end.
    work_limit: if set, a dispatch that takes more steps than this, weighted by their lanes, is given up as too large.
    max_groups: the device's limit on workgroups, to which an indirect dispatch is held when it runs.
    journal: where faults are gathered. Without one, the first is raised.
    printer: what gathers the lines of debugPrintfEXT. Without one, a call does nothing.
    """

    reported: int
    running: int
    order: Order | None = None
    seed: int = 0
    lax: bool = False
    spared: frozenset[Suspect] = frozenset()
    step_limit: int = STEP_LIMIT
    work_limit: int | None = None
    max_groups: Triple = (65535, 65535, 65535)
    journal: Journal | None = field(default=None, compare=False)
    printer: Printer | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.reported not in WIDTHS:
            raise UsageError(f"a subgroup size is a power of two from 1 to {WIDTHS[-1]}, not {self.reported}")
        if not 1 <= self.running <= self.reported:
            raise UsageError(f"a subgroup of {self.reported} can run 1 to {self.reported} lanes, not {self.running}")
        if self.step_limit < 1:
            raise UsageError(f"the step limit must be at least 1, not {self.step_limit}")

    @property
    def name(self) -> str:
        """The device's name as `--device` takes it, without the step limit."""
        lanes = str(self.reported) if self.running == self.reported else f"{self.reported}/{self.running}"
        order = f"seed={self.seed}" if self.order is Order.SEEDED else self.order
        return ":".join(filter(None, ("emulator", lanes, order, "lax" * self.lax)))

    def with_option(self, text: str) -> Self | None:
        """These settings with one option of a device's name, given without its colon. None if the option is unknown."""
        if match := re.fullmatch(r"steps=(\d{1,18})", text):
            return replace(self, step_limit=int(match[1]))
        if match := re.fullmatch(r"seed=(\d{1,18})", text):
            return replace(self, order=Order.SEEDED, seed=int(match[1]))
        if text in (Order.TOGETHER, Order.FORWARD, Order.REVERSE):
            return replace(self, order=Order(text))
        return replace(self, lax=True) if text == "lax" else None
