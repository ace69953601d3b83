"""The interface through which a command gets its cases and their kernels. The pytest plugin implements it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from uvkbench.engine.plan.cases import Case
from uvkbench.engine.result import Result
from uvkbench.model.kernel import Kernel


class Source(Protocol):
    @property
    def cases(self) -> Sequence[Case]:
        """All the cases, grouped by device."""

    def build(self, case: Case, take: Callable[[Kernel], None]) -> BaseException | None:
        """Call the case's function, which passes its kernel to `take`. Return what the function raised, or None."""

    def publish(self, case: Case, result: Result) -> Mapping[str, Any] | None:
        """Hand the samples to pytest-benchmark, and return its record of them."""
