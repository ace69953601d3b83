"""What a driver's compiler made of a program, under one set of names for all drivers."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from uvkbench.device.client import Device, per_worker
from uvkbench.device.worker.protocol import inspector_of
from uvkbench.engine.binding.work import Work
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic, of_one_kernel
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import DeviceError
from uvkbench.model.job import Launch

# Each figure, and what the drivers call it.
FIGURES = {
    "registers": (
        *("Register Count", "VGPRs", "numUsedVgprs", "Max live registers", "Registers used"),
        *("Number of GPRs", "GPRs", "Temp count"),
    ),
    "spills": ("Spilled VGPRs", "Spill Count", "Spills", "STP Count", "Spills to memory", "TMU Spills"),
    "scratch_bytes": (
        *("Local Memory Size", "Scratch size", "Scratch Memory Size", "scratchMemUsageInBytes"),
        *("SLM size", "Scratch", "Spill Size"),
    ),
    "shared_bytes": ("Shared Memory Size", "LDS size", "Workgroup Memory Size", "ldsUsageSizeInBytes", "Shared size"),
    "instructions": ("Instructions", "Instruction Count"),
    "code_bytes": ("Binary Size", "Code size"),
    "occupancy": ("Subgroups per SIMD", "Max Waves Per Core", "Max warps/SM"),
}
_LOSS = "the compiled_* columns are empty"
# No subgroup has this size.
_ODD_WORKGROUP = 24


class Compiled(NamedTuple):
    """One pipeline. `statistics` and `code` use the driver's own names. `lanes` is 0 if it is unknown or doubtful."""

    shader: str
    lanes: int
    statistics: dict[str, float]
    code: list[tuple[str, str]]

    @property
    def figures(self) -> dict[str, int]:
        """The statistics that the driver gives, under their names in FIGURES."""
        # AMD's tools put the name of a structure before each.
        given = {name.removeprefix("resourceUsage.").casefold(): int(value) for name, value in self.statistics.items()}
        if "max waves per core" in given and "code size" in given:
            # Mesa's driver for Adreno counts 32-bit words, under the name that its driver for AMD has for bytes.
            given["code size"] *= 4
        found = {
            figure: [given[name] for name in map(str.casefold, names) if name in given]
            for figure, names in FIGURES.items()
        }
        return {figure: values[0] for figure, values in found.items() if values}

    @property
    def spills(self) -> bool:
        return bool(self.figures.get("spills") or self.figures.get("scratch_bytes"))


NOTHING_COMPILED = Compiled("", 0, {}, [])


def can_inspect(capabilities: Capabilities) -> bool:
    return "pipelineExecutableInfo" in capabilities.features


def inspection_works(device: Device) -> bool:
    return can_inspect(device.capabilities) and _states_workgroup_size(device) is not None


@diagnostic("asking the driver about a pipeline", _LOSS)
def _states_workgroup_size(device: Device) -> bool:
    """Whether the driver gives the workgroup's size where it should give the subgroup size, as AMD's own does."""
    [launch] = probes.empty_workgroup(_ODD_WORKGROUP).job.launches
    return bool(device.inspect(launch, "vulkan", False)["lanes"] == _ODD_WORKGROUP)


def _believed(device: Device, launch: Launch, lanes: int) -> int:
    is_doubtful = lanes == math.prod(launch.local_size)
    return lanes if device.capabilities.offers(lanes) and not (is_doubtful and _states_workgroup_size(device)) else 0


def distinct_launches(launches: Sequence[Launch]) -> list[Launch]:
    """Return the first launch of each distinct pipeline, in the order that `compiled` uses."""
    first: dict[Hashable, Launch] = {}
    for launch in launches:
        first.setdefault(pipeline_key(launch), launch)
    return list(first.values())


def pipeline_key(launch: Launch) -> Hashable:
    """Launches that differ only in their buffers, groups and push constants have one pipeline."""
    bindings = tuple((one.set, one.binding, one.kind) for one in launch.descriptors)
    return launch.spirv, launch.entry, launch.constants, launch.subgroup_size, bindings


def compiled(device: Device, work: Work, backend: str, with_code: bool = False) -> list[Compiled]:
    """Ask the driver about each distinct pipeline of the timed job. It inspects a copy, never the timed pipeline."""
    backend = device.backend_for(work.job, backend)
    known, found = _known(device, backend, with_code), {}
    for shader, launch in zip(work.shaders, work.job.launches, strict=True):
        if (key := pipeline_key(launch)) not in known:
            answer = device.inspect(launch, backend, with_code)
            lanes = _believed(device, launch, answer["lanes"])
            known[key] = Compiled(shader.name, lanes, dict(answer["statistics"]), answer["code"])
        found[key] = known[key]
    return list(found.values())


def compiled_if_possible(device: Device, work: Work, backend: str) -> list[Compiled] | None:
    return of_one_kernel(device, "asking the driver about a kernel", _LOSS, lambda: compiled(device, work, backend))


@contextmanager
def inspected_meanwhile(device: Device, work: Work, backend: str) -> Iterator[None]:
    """Have the driver compile, while the block runs, the copies that a later call of `compiled` will ask about."""
    backend = device.backend_for(work.job, backend)
    if new := _unknown(device, work.job.launches, backend):
        device.inspect_ahead(new, backend)
    try:
        yield
    except Exception:
        # Nothing may be left compiling when the next case is timed.
        if device.worker_pid:
            with suppress(DeviceError):
                compiled(device, work, backend)
        raise


def compile_together(device: Device, works: Sequence[Work]) -> None:
    """Inspect all the works' pipelines in parallel, and leave those that will be timed in the driver's cache."""
    for backend in dict.fromkeys(device.backend_for(work.job, "vulkan") for work in works):
        its = [work for work in works if device.backend_for(work.job, "vulkan") == backend]
        if new := _unknown(device, [launch for work in its for launch in work.job.launches], backend):
            device.inspect_ahead(new, backend, True)
            for work in its:
                compiled(device, work, backend)


def columns(pipelines: Sequence[Compiled]) -> dict[str, int]:
    """Return the `compiled_*` cells of a row. Each has the worst value among the pipelines."""
    cells = {}
    for figure in FIGURES:
        if values := [one.figures[figure] for one in pipelines if figure in one.figures]:
            cells[f"compiled_{figure}"] = min(values) if figure == "occupancy" else max(values)
    return cells


def _unknown(device: Device, launches: Sequence[Launch], backend: str) -> list[Launch]:
    return [
        launch for launch in distinct_launches(launches) if pipeline_key(launch) not in _known(device, backend, False)
    ]


def _known(device: Device, backend: str, with_code: bool) -> dict[Hashable, Compiled]:
    # Kompute's pipelines differ from its inspector's only in that they do not let the subgroup size vary.
    return _answers(
        device, inspector_of(backend) if device.capabilities.has_fixed_subgroup_size else backend, with_code
    )


@per_worker
def _answers(device: Device, backend: str, with_code: bool) -> dict[Hashable, Compiled]:
    return {}
