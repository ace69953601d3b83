"""What a driver's compiler made of a program, under one set of names for all drivers."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from uvkbench.device.client import Device, per_worker
from uvkbench.device.worker.protocol import inspector_of
from uvkbench.engine import probes
from uvkbench.engine.binding.work import Work
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import DeviceError
from uvkbench.model.job import Launch

# Each figure, and what the drivers of NVIDIA, AMD, Intel and Qualcomm's chips call it.
FIGURES = {
    "registers": ("Register Count", "VGPRs", "resourceUsage.numUsedVgprs", "Max live registers", "Registers used"),
    "spills": ("Spilled VGPRs", "Spill Count", "Spills", "STP Count"),
    "scratch_bytes": (
        "Local Memory Size",
        "Scratch size",
        "Scratch Memory Size",
        "resourceUsage.scratchMemUsageInBytes",
    ),
    "shared_bytes": ("Shared Memory Size", "LDS size", "Workgroup Memory Size", "resourceUsage.ldsUsageSizeInBytes"),
    "instructions": ("Instructions", "Instruction Count"),
    "code_bytes": ("Binary Size", "Code size"),
    "occupancy": ("Subgroups per SIMD", "Max Waves Per Core"),
}


class Compiled(NamedTuple):
    """One pipeline. `statistics` and `code` are under the driver's own names, and `lanes` is 0 if it does not say."""

    shader: str
    lanes: int
    statistics: dict[str, float]
    code: list[tuple[str, str]]

    @property
    def figures(self) -> dict[str, int]:
        """Those of FIGURES that the driver gives."""
        given = {name.casefold(): int(value) for name, value in self.statistics.items()}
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


def pipeline_key(launch: Launch) -> Hashable:
    """Launches that differ only in their buffers, groups and push constants have one pipeline."""
    bindings = tuple((one.set, one.binding, one.kind) for one in launch.descriptors)
    return launch.spirv, launch.entry, launch.constants, launch.subgroup_size, bindings


def compiled(device: Device, work: Work, backend: str, with_code: bool = False) -> list[Compiled]:
    """Each pipeline of the timed job once. None of them is a pipeline that is timed."""
    backend = device.backend_for(work.job, backend)
    known, found = _known(device, backend, with_code), {}
    for shader, launch in zip(work.shaders, work.job.launches, strict=True):
        if (key := pipeline_key(launch)) not in known:
            answer = device.inspect(launch, backend, with_code)
            known[key] = Compiled(shader.name, answer["lanes"], dict(answer["statistics"]), answer["code"])
        found[key] = known[key]
    return list(found.values())


@contextmanager
def inspected_meanwhile(device: Device, work: Work, backend: str) -> Iterator[None]:
    """The driver compiles what `compiled` will ask for beside the block's own work, and has finished after it."""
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
    compiled(device, work, backend)


def compile_together(device: Device, works: Sequence[Work]) -> None:
    """Learn what `compiled` will ask for, and leave the works' own pipelines in the driver's cache."""
    for backend in dict.fromkeys(device.backend_for(work.job, "vulkan") for work in works):
        its = [work for work in works if device.backend_for(work.job, "vulkan") == backend]
        if new := _unknown(device, [launch for work in its for launch in work.job.launches], backend):
            device.inspect_ahead(new, backend, True)
            for work in its:
                compiled(device, work, backend)


def compiled_width(
    pipelines: Sequence[Compiled], probed: probes.Width, capabilities: Capabilities, work: Work, backend: str
) -> probes.Width:
    """The compiler's word counts for more than a probe, whose ballot can itself change the width that is chosen."""
    widths = [pipeline.lanes for pipeline in pipelines if pipeline.lanes]
    if not widths:
        return probed
    if backend == "vulkan" and capabilities.subgroup_size_range and not work.subgroup_size:
        # The size may vary, so the shader is told the one that it has.
        return probes.Width(widths[0], widths[0])
    return probes.Width(probed.reported, next((width for width in widths if width != probed.reported), widths[0]))


def columns(pipelines: Sequence[Compiled]) -> dict[str, int]:
    """The cells of a row: of several pipelines, the worst."""
    cells = {}
    for figure in FIGURES:
        if values := [one.figures[figure] for one in pipelines if figure in one.figures]:
            cells[f"compiled_{figure}"] = min(values) if figure == "occupancy" else max(values)
    return cells


def _unknown(device: Device, launches: Sequence[Launch], backend: str) -> list[Launch]:
    """Of several launches with one pipeline, the first is the one that `compiled` asks for."""
    first: dict[Hashable, Launch] = {}
    for launch in launches:
        first.setdefault(pipeline_key(launch), launch)
    return [launch for key, launch in first.items() if key not in _known(device, backend, False)]


def _known(device: Device, backend: str, with_code: bool) -> dict[Hashable, Compiled]:
    # Kompute's pipelines differ from its inspector's only in that they do not let the subgroup size vary.
    return _answers(
        device, inspector_of(backend) if device.capabilities.has_fixed_subgroup_size else backend, with_code
    )


@per_worker
def _answers(device: Device, backend: str, with_code: bool) -> dict[Hashable, Compiled]:
    return {}
