"""Calls built-in benchmarks' functions early, so that the shaders of many cases can be compiled in parallel."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

from uvkbench.engine import interrupts
from uvkbench.engine.binding.compiling import Compilers
from uvkbench.engine.devices import Devices
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.result import Result
from uvkbench.engine.running.compile_ahead import compile_ahead
from uvkbench.engine.source import Source
from uvkbench.model.kernel import Kernel

_MOST_CASES = 96
# Large inputs take long to make, so this also bounds the memory of the kernels that wait.
_CALLING_SECONDS = 0.5


class LookAhead:
    """A `Source` around another one. `order` lists the cases in about the order in which they will be built.

    A user's function is never called early: its files and arrays may change once it has handed its kernel over. No
    compiler is left running when `build` returns. Cases for which `given_up` is true never reach the driver.
    """

    def __init__(
        self, source: Source, order: Sequence[Case], devices: Devices, given_up: Callable[[Case], bool]
    ) -> None:
        self._source, self._devices, self._given_up = source, devices, given_up
        self._uncalled = dict.fromkeys(order)
        self._called: dict[Case, Kernel | BaseException] = {}

    @property
    def cases(self) -> Sequence[Case]:
        return self._source.cases

    def has_called(self, case: Case) -> bool:
        """Call the case's function if it is built in and still uncalled, and return whether its outcome is waiting.

        If so, any thread may `build` the case.
        """
        if case.benchmark.is_built_in and case in self._uncalled:
            self._call_from(case)
        return case in self._called

    def build(self, case: Case, take: Callable[[Kernel], None]) -> BaseException | None:
        if not self.has_called(case):
            self._uncalled.pop(case, None)
            return self._source.build(case, take)
        if isinstance(kernel := self._called.pop(case), BaseException):
            return kernel
        try:
            with interrupts.allowed():
                take(kernel)
        except Exception as error:
            return error
        return None

    def publish(self, case: Case, result: Result) -> Mapping[str, Any] | None:
        return self._source.publish(case, result)

    def _call_from(self, first: Case) -> None:
        # Earlier cases may never be wanted, if their device is gone.
        onwards = itertools.dropwhile(lambda case: case != first, self._uncalled)
        following = itertools.takewhile(lambda case: case.benchmark.is_built_in, onwards)
        deadline = time.monotonic() + _CALLING_SECONDS
        # These are only the kernels for the device in use, since no other device may be opened yet.
        kernels: list[tuple[Kernel, int | None]] = []
        with closing(Compilers()) as compilers:
            for case in list(itertools.islice(following, _MOST_CASES)):
                if kernel := self._call(case):
                    compilers.start(kernel, case.target.capabilities.runs_on_metal)
                    if case.target == first.target and not self._given_up(case):
                        kernels.append((kernel, case.subgroup_size))
                if time.monotonic() > deadline:
                    break
            with interrupts.allowed():
                compilers.wait()
        with interrupts.allowed():
            compile_ahead(self._devices.get(first.target), kernels)

    def _call(self, case: Case) -> Kernel | None:
        del self._uncalled[case]
        kernels: list[Kernel] = []
        error = self._source.build(case, kernels.append)
        self._called[case] = error or kernels[0]
        return None if error else kernels[0]
