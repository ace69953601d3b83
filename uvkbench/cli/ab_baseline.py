"""Side A of `ab --against`. A process of its own, inside A's checkout, builds and verifies A's jobs."""

import multiprocessing
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from uvkbench.cli.ab_process import serve, shader_files
from uvkbench.engine import interrupts
from uvkbench.engine.binding.work import held_inputs
from uvkbench.engine.devices import Devices
from uvkbench.engine.plan.benchmarks import Benchmark, Wanted
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.policies.ab.checkout import Checkout
from uvkbench.engine.policies.ab.comparison import Comparison, Untimed
from uvkbench.engine.policies.ab.pairs import Pair
from uvkbench.engine.processes import start_process
from uvkbench.engine.source import Source
from uvkbench.engine.timing import sharing
from uvkbench.engine.trial import Trial
from uvkbench.model.arrays import Array
from uvkbench.model.errors import UsageError
from uvkbench.model.kernel import Number
from uvkbench.model.status import Status


class Baseline:
    """The `Origin` of side A. Whatever needs A's own code is asked of A's process, and the timing is done here."""

    def __init__(self, name: str, checkout: Checkout, plan: Plan, wanted: Wanted, devices: Devices) -> None:
        self._name, self._plan, self._devices, self._cases = name, plan, devices, list[Case]()
        self._checkout = checkout
        # The cases, of either side, in which A could not be built apart from B.
        self.not_apart: set[Case] = set()
        tests = next(iter(wanted.tests.values()))
        self._connection, theirs = multiprocessing.Pipe()
        wanted = replace(wanted, tests=dict.fromkeys(checkout.files, tests))
        self._process = start_process(
            partial(serve, theirs, checkout, plan.settings, plan.targets, wanted), checkout.scratch
        )
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        # Unless the command has failed, the process gets time to tear its fixtures down.
        with suppress(OSError):
            self._connection.send(None)
        self._process.join(0 if failure else 10)
        self._process.kill()
        self._process.join()

    def cases(self) -> Sequence[Case]:
        [target] = self._plan.targets
        self._cases = [Case(Benchmark(name, Baseline, path), target, axes) for name, path, axes in self._answer()]
        return self._cases

    def seal(self, case: Case, backend: str) -> Trial:
        held = held_inputs()
        answer: tuple[Trial, str | None] = self._ask("seal", case, backend, set(held))
        trial, reason = answer
        self.not_apart |= {case} if reason else set()
        work = trial.work and trial.work.with_contents(trial.work.contents)
        return replace(trial, work=work, conditions=replace(trial.conditions, clocks=self._plan.settings.clocks))

    def on_direct_backend(self, case: Case, trial: Trial) -> Trial:
        return trial if trial.backend == "vulkan" else self.seal(case, "vulkan")

    def review(self, case: Case, trial: Trial, unseen: Mapping[int, Array]) -> Mapping[str, Number]:
        work = trial.work and replace(trial.work, contents={})
        if error := self._ask("review", case, replace(trial, work=work, seal=None), unseen):
            raise error
        return {}

    def explained(self, ours: Source, pair: Pair, comparison: Comparison) -> Comparison:
        """If A lacks, fails or skips a case because git ignores one of its shader files, make that the reason."""
        lacks = comparison.verdict in (Untimed.A_FAILED, Untimed.ONLY_B) and comparison["a_status"] != Status.WRONG
        if not (self._checkout.scratch and pair.b and lacks) or pair.a in self.not_apart:
            return comparison
        files: list[Path] = []
        ours.build(pair.b, lambda kernel: files.extend(shader_files(kernel)))
        if not (reason := self._checkout.why_unbuilt(files)):
            return comparison
        self.not_apart.add(pair.b)
        return Comparison(comparison.row | {"verdict": Untimed.A_FAILED.value, "reason": f"A failed: {reason}"})

    def _ask(self, request: str, case: Case, *arguments: object) -> Any:
        with suppress(OSError):
            self._connection.send((request, self._cases.index(case), *arguments))
        answer = self._answer()
        sharing.note_own_process(self._devices.get(case.target))
        return answer

    def _answer(self) -> Any:
        try:
            with interrupts.allowed():
                answer = self._connection.recv()
        except (EOFError, ConnectionError):
            answer = UsageError("the process that builds its kernels has died")
        if isinstance(answer, UsageError):
            raise UsageError(f"in {self._name}: {answer}")
        return answer
