"""One kernel on one device, on its way through the stages: compile and bind, verify, sample."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from uvkbench.device.client import Device
from uvkbench.device.transport import Condition
from uvkbench.engine import host_memory, probes
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.callbacks import calling_back
from uvkbench.engine.checking.edge_cases import Bound, check_edge_case, run_and_check
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.loop_cap import loop_cap_hint
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.engine.checking.proof import is_proven
from uvkbench.engine.checking.references import expectations_of
from uvkbench.engine.checking.verify import Verifier
from uvkbench.engine.compiled import Compiled, can_inspect, compiled, compiled_width, inspected_meanwhile
from uvkbench.engine.holding import holding
from uvkbench.engine.loaded import Loaded
from uvkbench.engine.timing import heat, shader_clock, sharing, stage
from uvkbench.engine.timing.clock import raise_clock
from uvkbench.engine.timing.sampling import Samples, pooled
from uvkbench.model.errors import Unsupported, WrongResult
from uvkbench.model.kernel import Kernel, Number, require_choice
from uvkbench.model.status import Flag


@dataclass(frozen=True)
class Conditions:
    """How a kernel is measured. `budget` is the seconds of sampling."""

    budget: float
    timer: str = "timestamp"
    clocks: str = "hold"
    cache: str = "hot"
    subgroup_size: int | None = None


class Trial:
    """Each stage raises Unsupported, WrongResult, ShaderError or DeviceError, and keeps what it had learnt by then.

    After `bind`, which needs no back end, the policy sets `backend`. Trials may then take turns on their device.
    """

    def __init__(self, device: Device, conditions: Conditions, backend: str = "vulkan") -> None:
        self.device, self.conditions, self.backend = device, conditions, backend
        self.timer = conditions.timer
        self.program: Program | None = None
        self.edge_cases: list[Bound] = []
        self.width: probes.Width | None = None
        self.compiled: Sequence[Compiled] = []
        self.flags: set[Flag] = set()
        self.checked_runs = 0
        # Of every call of `sample` since the last `verify`.
        self.samples: Samples | None = None
        self.metrics: Mapping[str, Number] = {}
        self.host_bytes: dict[int, int] = {}
        # Called before a stage that may call the kernel's own functions, to bind it anew if those have gone stale.
        self.renew: Callable[[Trial], None] = lambda _: None
        self._expectations: Sequence[Expectation] = []
        self._run_seconds = 0.0

    def bind(self, kernel: Kernel) -> None:
        """Compile, bind and work out the references. The kernel's files and arrays may change after this."""
        capabilities = self.device.capabilities
        self.timer = kernel.timer or self.timer
        self.program = Program(
            kernel, self.conditions.subgroup_size, capabilities=capabilities, debug=self._is_emulated
        )
        require_choice("timer", self.timer, stage.TIMERS)
        if self.timer == "shader" and not kernel.clock_readings:
            if "shaderDeviceClock" in capabilities.features:
                raise Unsupported("the kernel reads no clock")
            raise Unsupported("the device does not support shaderDeviceClock")
        # First, so that predictions are made at the clock that the case will have.
        if self.conditions.clocks == "hold" and not self._is_emulated:
            raise_clock(self.device)
        # Before the references, which for a refused case may take minutes.
        admit(self.device, self.program, self.backend)
        _, self._expectations = self._fixed(self.program)
        self.edge_cases = [
            self._fixed(
                Program(edge_case, self.conditions.subgroup_size, capabilities=capabilities, debug=self._is_emulated)
            )
            for edge_case in kernel.edge_cases()
        ]
        if not self._expectations or not all(expectation.is_checked for expectation in self._expectations):
            self.flags.add(Flag.UNVERIFIED)

    def verify(self, screen: bool = False, sharers: int = 1) -> None:
        """A screen is one checked run and no edge cases: enough to rule a case out, not to choose it.

        `sharers` is how many trials are using the device's CPU at once.
        """
        self.renew(self)
        admit(self.device, self.bound, self.backend)
        if screen or self.compiled or not can_inspect(self.device.capabilities):
            self._check(screen, sharers)
            return
        # Vulkan lets the capture of statistics change no code, so a driver's cache cannot pass a change on.
        with inspected_meanwhile(self.device, self.bound, self.backend):
            self._check(screen, sharers)
        self._inspect_pipelines()

    def sample(self, budget: float | None = None, one_batch: bool = False) -> None:
        """Sample until the median is known, or for one batch; check again; and add the samples to `samples`."""
        if self._is_emulated:
            raise Unsupported("the emulator checks a kernel and never times it")
        heat.wait_until_cool(self.device)
        start = time.monotonic()
        with self.checked_afterwards():
            samples = self.time(budget, one_batch)
        kernel, loaded = self.bound.kernel, self._turn().loaded
        with calling_back():
            self.metrics = kernel.metrics(loaded.read) if kernel.metrics else {}
        if kernel.clock_readings:
            self.metrics = {**self.metrics, **shader_clock.metrics(loaded)}
        condition = self.look_for_disturbance(start, samples.flags)
        self.metrics = {**self.metrics, **condition.figures}
        self.samples = pooled(self.samples, samples) if self.samples else samples

    def look_for_disturbance(self, since: float, flags: set[Flag]) -> Condition:
        """Add to `flags` if the device was shared or hot while it was sampled."""
        if sharing.was_shared(self.device, since):
            flags.add(Flag.SHARED_GPU)
        if (condition := heat.after_sampling(self.device)).is_throttled:
            flags.add(Flag.THROTTLED)
        return condition

    def use_host_clock(self) -> None:
        """In place of timestamps, from now on. Samples of the two clocks must not be mixed."""
        self.timer, self.samples = "submit", None
        self.flags.add(Flag.HOST_TIMED)

    @contextmanager
    def checked_afterwards(self) -> Iterator[None]:
        """Poison the outputs, and judge what the block's runs leave in them."""
        self.renew(self)
        self.load()
        self._turn().poison(UNWRITTEN[1])
        yield
        with self._when_wrong("after timing, "):
            self._turn().inspect(UNWRITTEN[1])

    def time(self, budget: float | None = None, one_batch: bool = False) -> Samples:
        """The samples alone, for a policy that pairs them with another trial's."""
        conditions, loaded = self.conditions, copy.copy(self.load())
        if conditions.cache == "cold":
            loaded.prelude = [*loaded.prelude, probes.cache_sweep(self.device, self.backend)]
        run_seconds = loaded.run() if conditions.cache == "cold" else self._run_seconds
        hold_clock = conditions.clocks == "hold"
        samples = stage.sample(loaded, self.timer, run_seconds, budget or conditions.budget, hold_clock, one_batch)
        if Flag.HOST_TIMED in samples.flags:
            self.use_host_clock()
        return samples

    def load(self) -> Loaded:
        """Make its pipelines again, if they were freed. A driver may compile in a pipeline's first run."""
        is_new = not holding(self.device).has(self.bound, self.backend)
        loaded = self._turn().loaded
        if is_new:
            loaded.run()
        return loaded

    def twin(self) -> "Trial":
        """A second trial of the same bound kernel, with pipelines of its own."""
        twin = copy.copy(self)
        twin.program, twin.flags = copy.copy(self.program), set(self.flags)
        return twin

    def unload(self) -> None:
        """Free its pipelines. A later stage makes them again."""
        if self.program:
            holding(self.device).drop(self.program, self.backend)

    @property
    def bound(self) -> Program:
        """The program, once `bind` has made it."""
        assert self.program
        return self.program

    @property
    def callbacks(self) -> list[object]:
        """The functions that came with the kernel, and that the stages after `bind` call."""
        expectations = [*self._expectations, *(one for case in self.edge_cases for one in case.expectations)]
        given = self.program and self.program.kernel.metrics, *(one.output.check for one in expectations)
        return list(filter(None, given))

    @property
    def _is_emulated(self) -> bool:
        return self.device.capabilities.device_type == "emulator"

    def _check(self, screen: bool, sharers: int) -> None:
        program = self.bound
        if not self._is_emulated:
            self.width = self.width or probes.subgroup_width(self.device, program, self.backend)
            self._flag_width()
        self.samples = None
        self.flags = self.flags | {Flag.SCREENED} if screen else self.flags - {Flag.SCREENED}
        for edge_case in [] if screen else self.edge_cases:
            with self._when_wrong("on an edge case, "):
                check_edge_case(self.device, edge_case, self.backend)
        with self._when_wrong():
            checked = self._turn().once() if screen else self._turn().repeatedly(sharers)
            self.checked_runs, self._run_seconds = checked.runs, checked.seconds_per_run
            if checked.has_stray:
                self.flags.add(Flag.STRAY_RUN)
            if not screen and (twin := program.guarded_twin()):
                run_and_check(self.device, Bound(twin, self._expectations), self.backend)
        # Last, so that a `check` function has seen the real output before it is shown a made-up one.
        if Flag.UNVERIFIED not in self.flags and not is_proven(Bound(program, self._expectations), self.edge_cases):
            self.flags.add(Flag.LOOSE_TOLERANCE)

    def _inspect_pipelines(self) -> None:
        assert self.width
        self.compiled = compiled(self.device, self.bound, self.backend)
        self.width = compiled_width(self.compiled, self.width, self.device.capabilities, self.bound, self.backend)
        self._flag_width()
        if any(pipeline.spills for pipeline in self.compiled):
            self.flags.add(Flag.SPILLS)

    def _flag_width(self) -> None:
        self.flags -= {Flag.SUBGROUP_MISMATCH}
        if len({*(self.width or ()), self.conditions.subgroup_size} - {None}) > 1:
            self.flags.add(Flag.SUBGROUP_MISMATCH)

    def _turn(self) -> Verifier:
        return holding(self.device).use(self.bound, self.backend, self._expectations)

    def _fixed(self, program: Program) -> Bound:
        self.host_bytes |= host_memory.sizes(data.obj for data in program.contents.values())
        host_memory.detach(program)
        expectations = expectations_of(self.device, program)
        kept = (array for one in expectations for array in (one.values, one.error, one.initial))
        self.host_bytes |= host_memory.sizes(kept)
        return Bound(program, expectations)

    @contextmanager
    def _when_wrong(self, occasion: str = "") -> Iterator[None]:
        try:
            yield
        except WrongResult as error:
            raise WrongResult(f"{occasion}{error}{loop_cap_hint(self.device, self.bound)}") from None
