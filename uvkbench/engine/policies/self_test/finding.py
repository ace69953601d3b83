"""An assumption, and what came of trying it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from uvkbench.device.client import Device
from uvkbench.device.selection import Target
from uvkbench.model.errors import Unsupported


class Outcome(StrEnum):
    OK = "ok"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    """`detail` says what was seen, or why the test was skipped. `figures` are for a bug report."""

    outcome: Outcome
    detail: str
    figures: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Assumption:
    """`if_false` says what a failure means for the numbers. `trial` raises Unsupported where it does not apply."""

    name: str
    claim: str
    if_false: str
    trial: Callable[[Device], Finding]


@dataclass(frozen=True)
class SelfTest:
    target: Target
    findings: Sequence[tuple[Assumption, Finding]]

    @property
    def has_passed(self) -> bool:
        return all(finding.outcome is not Outcome.FAILED for _, finding in self.findings)


def require_times(device: Device) -> None:
    if device.capabilities.why_untimed:
        raise Unsupported("this device cannot time a kernel")


def judged(holds: bool, detail: str, **figures: float | None) -> Finding:
    return Finding(Outcome.OK if holds else Outcome.FAILED, detail, figures)
