"""The stages that compile, bind and verify a kernel, and record the outcome in its `Trial`.

For a kernel that is timed, the user's references, checks and metrics run only here, inside their benchmark's call.
Each stage raises Unsupported, WrongResult, ShaderError or DeviceError, or whatever those functions raise.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from uvkbench.device.client import Device
from uvkbench.engine.admission import admit, choose_backend, kompute_times_worse
from uvkbench.engine.binding.program import Program
from uvkbench.engine.binding.work import Work
from uvkbench.engine.checking.checksums import checksums_work
from uvkbench.engine.checking.edge_cases import Bound, Passed, check_edge_case, run_again, run_and_check
from uvkbench.engine.checking.loop_cap import explained
from uvkbench.engine.checking.proof import is_proven
from uvkbench.engine.checking.references import expectations_of
from uvkbench.engine.checking.verify import Checked, Verifier, nothing_known, require_right
from uvkbench.engine.evaluation import reader
from uvkbench.engine.running import probes, widths
from uvkbench.engine.running.compiled import compiled_if_possible, inspected_meanwhile, inspection_works
from uvkbench.engine.running.diagnostics import while_a_kernel_is_checked
from uvkbench.engine.running.holding import held_briefly, holding, unload
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.engine.timing import shader_clock
from uvkbench.engine.timing.clock import raise_clock
from uvkbench.engine.timing.sampling import TIMERS, run_in_a_row
from uvkbench.engine.trial import Conditions, Seal, Trial
from uvkbench.model.arrays import Array
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, WrongResult
from uvkbench.model.kernel import Kernel, Number, require_choice
from uvkbench.model.status import Flag

T = TypeVar("T")

# `verify`, `screen`, or a policy's mixture of them.
Verify = Callable[[Device, Bound, Trial], None]


def bind(device: Device, kernel: Kernel, trial: Trial) -> Bound:
    """Compile and bind the kernel, choose its back end, and work out its references."""
    trial.gives_up = trial.gives_up or kernel.gives_up
    trial.conditions = conditions = replace(trial.conditions, timer=kernel.timer or trial.conditions.timer)
    program = _program(device, kernel, trial)
    trial.work = work = program.sealed()
    trial.flags |= {Flag.DEBUG_PRINTF} if program.prints else set()
    asked, trial.backend = trial.backend, choose_backend(device, work, trial.backend)
    require_choice("timer", conditions.timer, TIMERS)
    if conditions.timer == "shader" and not kernel.clock_readings:
        if "shaderDeviceClock" in device.capabilities.features:
            raise Unsupported("the kernel reads no clock: the shader timer needs a Kernel with `clock_readings`")
        raise Unsupported("the device does not support shaderDeviceClock")
    # This comes first, so that a run's length is predicted at the clock that the checks will have.
    if conditions.clocks == "hold" and not device.is_emulated:
        raise_clock(device)
    if (asked, trial.backend) == ("auto", "kompute") and kompute_times_worse(device, conditions.clocks == "hold"):
        trial.backend = "vulkan"
    # This comes before the references, which could take minutes for a case that is too large to run.
    admit(device, work, trial.backend)
    if not device.is_emulated:
        _require_probes(device, conditions, device.backend_for(work.job, trial.backend))
    bound = Bound(program, expectations_of(device, program))
    if not bound.is_checked:
        trial.flags |= {Flag.UNVERIFIED}
    return bound


def verify(device: Device, bound: Bound, trial: Trial) -> None:
    """Make every check, and seal the trial. Its work stays loaded."""
    work, backend, kernel = trial.work, trial.backend, bound.program.kernel
    assert work
    programs = [_program(device, edge_case, trial) for edge_case in kernel.edge_cases()]
    edge_cases = [Bound(program, expectations_of(device, program)) for program in programs]
    known, trial.flags = nothing_known(bound.expectations), trial.flags - {Flag.SCREENED}

    def checks() -> tuple[list[Passed], Checked]:
        passed = []
        for edge_case in edge_cases:
            with explained(device, edge_case.program.work, "on an edge case, ", edge_case.program.outputs):
                passed.append(check_edge_case(device, edge_case, backend))
        with explained(device, work, outputs=bound.program.outputs):
            with Verifier(_fresh(device, work, backend), known, bound.expectations) as verifier:
                checked = verifier.repeatedly()
            if twin := bound.program.guarded_twin():
                run_and_check(device, twin.work, bound.expectations, backend)
        return passed, checked

    passed, checked = _with_diagnostics(device, work, trial, checks, inspect=True)
    if checked.has_stray:
        trial.flags |= {Flag.STRAY_RUN}
    # This comes last, so that a `check` function has seen the real output before it is shown a made-up one.
    if Flag.UNVERIFIED not in trial.flags and not is_proven(bound, edge_cases):
        trial.flags |= {Flag.LOOSE_TOLERANCE}
    trial.seal = Seal(known, passed, checked.runs, checked.seconds_per_run, bool(kernel.metrics))


def screen(device: Device, bound: Bound, trial: Trial) -> None:
    """Seal the trial after one checked run and no edge cases: enough to rule it out, and not to choose it."""
    work, known = trial.work, nothing_known(bound.expectations)
    assert work
    trial.flags |= {Flag.SCREENED}

    def checks() -> Checked:
        with explained(device, work, outputs=bound.program.outputs):
            loaded = holding(device).use(work, trial.backend)
            with Verifier(loaded, known, bound.expectations) as verifier:
                return verifier.once()

    checked = _with_diagnostics(device, work, trial, checks, inspect=False)
    trial.seal = Seal(known, [], checked.runs, checked.seconds_per_run, bool(bound.program.kernel.metrics))


def on_direct_backend(device: Device, trial: Trial) -> Trial:
    """Move a sealed trial from Kompute to the direct back end, and check it there against its seal's checksums.

    Raises Unseen if an output differs from those, since only the user's references can then judge it.
    """
    work, seal, moved = trial.work, trial.seal, replace(trial, backend="vulkan", width=None, compiled=())
    assert work and seal
    unload(device, work, trial.backend)

    def checks() -> Checked:
        for edge_case in seal.edge_cases:
            with explained(device, edge_case.work):
                run_again(device, edge_case, moved.backend)
        with explained(device, work), Verifier(holding(device).use(work, moved.backend), seal.known) as verifier:
            return verifier.repeatedly()

    checked = _with_diagnostics(device, work, moved, checks, inspect=True)
    moved.seal = replace(seal, checked_runs=checked.runs, run_seconds=checked.seconds_per_run)
    return moved


def bind_again(device: Device, kernel: Kernel, trial: Trial, with_references: bool) -> Bound:
    """Bind the kernel from a second call of the case's function, for `review`. It must be the kernel that was timed."""
    program = _program(device, kernel, trial)
    assert trial.work
    if program.work.digest != trial.work.digest:
        raise ShaderError(
            "the benchmark's function was called again to check an output after timing, and built other shaders or "
            "another launch. Make it build the same kernel in every call (random values need a seed)"
        )
    return Bound(program, expectations_of(device, program) if with_references else [])


def review(device: Device, bound: Bound, trial: Trial, unseen: Mapping[int, Array]) -> Mapping[str, Number]:
    """After timing, judge the outputs that the seal did not know, and return the kernel's own metrics."""
    (program, expectations), work, backend = bound, trial.work, trial.backend
    assert work
    metrics, has_other_inputs = program.kernel.metrics, program.work.fingerprint != work.fingerprint
    with explained(device, program.work, "after timing, ", program.outputs):
        if not has_other_inputs:
            for number, actual in unseen.items():
                require_right(expectations, number, actual, UNWRITTEN[0])
            if not metrics or holding(device).is_last(work, backend):
                return metrics(reader(holding(device).use(work, backend), program)) if metrics else {}
        # Another kernel has overwritten the outputs, or this call has drawn other inputs. So the kernel is run again.
        with held_briefly(device, program.work, backend) as loaded:
            with Verifier(loaded, nothing_known(expectations), expectations) as verifier:
                seconds = verifier.once().seconds_per_run
                if unseen and has_other_inputs:
                    verifier.poison()
                    run_in_a_row(loaded, "submit", trial.runs, seconds)
                    verifier.inspect()
                    if any(expectations[number].has_one_answer for number in unseen):
                        raise WrongResult(
                            "a run gave another result than the checked runs did, which suggests a data race"
                        )
            return metrics(reader(loaded, program)) if metrics else {}


def _require_probes(device: Device, conditions: Conditions, backend: str) -> None:
    """Raise Unsupported if the timer or the cache mode needs a probe that this device cannot run."""
    if conditions.timer == "shader" and not shader_clock.microseconds_per_tick(device):
        raise Unsupported("the device's shader clock does not advance, or cannot be calibrated")
    if conditions.timer == "submit-minus-empty" and not probes.can_run_empty(device, backend):
        raise Unsupported("this timer needs an empty dispatch, which the driver cannot run")
    if conditions.cache == "cold" and not probes.can_sweep(device, backend):
        raise Unsupported("`cache=cold` needs a sweep of memory, which the driver cannot run")


def _program(device: Device, kernel: Kernel, trial: Trial) -> Program:
    return Program(kernel, trial.conditions.subgroup_size, capabilities=device.capabilities, debug=device.is_emulated)


def _fresh(device: Device, work: Work, backend: str) -> Loaded:
    """Load the work with its scratch as it starts, since a trial that `screen` has sealed has already run."""
    was_loaded = holding(device).is_last(work, backend)
    loaded = holding(device).use(work, backend)
    if was_loaded:
        loaded.reset_scratch()
    return loaded


def _with_diagnostics(device: Device, work: Work, trial: Trial, checks: Callable[[], T], inspect: bool) -> T:
    """Run `checks`, and note the real subgroup size. With `inspect`, also get the statistics of the driver's compiler.

    Vulkan does not let the capture of statistics change a pipeline's code, so it cannot affect the time either.
    """
    if device.is_emulated:
        return checks()
    backend = trial.backend
    with while_a_kernel_is_checked(device):
        inspect = inspect and inspection_works(device)
        _note_width(trial, counted := trial.width or widths.subgroup_width(device, work, backend))
        checksums_work(device, backend)
        if not inspect:
            return checks()
        try:
            with inspected_meanwhile(device, work, backend):
                result = checks()
        except DeviceError:
            # It was the kernel that ended the worker, unless the inspection fails by itself too.
            if compiled_if_possible(device, work, backend) is not None:
                raise
            return checks()
        if pipelines := compiled_if_possible(device, work, backend):
            trial.compiled = pipelines
            _note_width(trial, widths.with_stated_sizes(device, work, backend, counted, pipelines))
            trial.flags |= {Flag.SPILLS} if any(pipeline.spills for pipeline in pipelines) else set()
        return result


def _note_width(trial: Trial, width: widths.Width) -> None:
    differ = len({*width, trial.conditions.subgroup_size} - {None}) > 1
    trial.width, trial.flags = width, trial.flags - {Flag.SUBGROUP_MISMATCH}
    trial.flags |= {Flag.SUBGROUP_MISMATCH} if differ else set()
