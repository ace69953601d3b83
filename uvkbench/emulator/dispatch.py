"""Run one launch, a batch of workgroups at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from uvkbench.emulator import flow
from uvkbench.emulator.batch import Batch, Run
from uvkbench.emulator.bindings import Bindings, Storage
from uvkbench.emulator.instructions import barriers, variables
from uvkbench.emulator.instructions.pointers import first_region, start_of
from uvkbench.emulator.journal import Journal
from uvkbench.emulator.layout import BUILT_INS, Layout
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.memory import Memory, Region
from uvkbench.emulator.ordering import SHARED, Events, Ordering
from uvkbench.emulator.refusals import TooLarge, lacks
from uvkbench.emulator.schedule import Apart, Schedule
from uvkbench.emulator.settings import Settings
from uvkbench.emulator.shader import Shader, load
from uvkbench.model.errors import BeyondDevice
from uvkbench.model.job import Buffer, Launch, Triple
from uvkbench.shader.evaluation.values import JUNK, Lanes, require_small
from uvkbench.shader.types import padded_size

MAX_SHARED_BYTES = 64 << 10
_MAX_LANES = 1 << 28
# Enough that NumPy's work on an instruction outweighs Python's, and few enough to stay in the cache.
_BATCH_LANES = 1 << 14
_BATCH_SHARED_BYTES = 2 << 20
# An instruction on this many lanes takes about twice as long as on one.
_LANES_PER_STEP = 2048


def prepare(launch: Launch, settings: Settings) -> Shader:
    """The launch's shader, ready to run. Raises Unsupported or ShaderError if the emulator cannot run it."""
    known = settings.journal.known if settings.journal else frozenset()
    shader = load(launch.spirv, launch.entry, launch.constants, Path(launch.path).parent, known)
    for variable in shader.globals:
        storage, built_in = shader.storage(variable), shader.module.decorations(variable).get("BuiltIn", "")
        if storage == "Input" and built_in.removesuffix("KHR") not in BUILT_INS:
            raise lacks(f"the built-in {built_in}")
        if storage == "Private":
            require_small(shader.pointee(variable))
        elif storage not in ("Input", "Workgroup", "PushConstant", "StorageBuffer", "Uniform", "UniformConstant"):
            raise lacks(f"the storage class {storage}")
    if max(_shared_sizes(shader).values(), default=0) > 4 * MAX_SHARED_BYTES:
        raise lacks(f"room for more than {MAX_SHARED_BYTES:,} bytes of shared memory")
    return shader


@np.errstate(all="ignore")
def run(
    launch: Launch,
    storage: Mapping[Buffer, Storage],
    events: Events,
    settings: Settings,
    journal: Journal,
    *,
    robust: bool,
    apart: Apart,
) -> None:
    shader, groups = prepare(launch, settings), launch.groups
    if launch.indirect:
        buffer, offset = launch.indirect
        groups = tuple(storage[buffer].memory.taken(offset, 12, journal).view(np.uint32).tolist())
        _require_few_enough(groups, settings.max_groups)
    if shader.entry.vulkan >= (1, 3) and not launch.local_size[0] % settings.reported:
        # From SPIR-V 1.6 on, Vulkan requires full subgroups of such a launch.
        settings = replace(settings, running=settings.reported)
    schedule = Schedule(settings, apart)
    layout = Layout(groups, launch.local_size, settings)
    if layout.workgroups * layout.stride > _MAX_LANES:
        raise TooLarge(f"{layout.workgroups:,} workgroups of {layout.invocations} invocations are too many to emulate")
    layout.sequence = schedule.sequence(layout.workgroups)
    bindings = Bindings(shader, launch, storage)
    ordering = Ordering(
        layout, events, any(view.texels and view.texels.region.memory.watched for view in bindings.views)
    )
    run = Run(shader, launch.name, Path(launch.path).name, robust, settings, journal, layout, ordering, bindings.views)
    run.output = settings.printer.begin(launch.name) if settings.printer else None
    fitting = min(_BATCH_LANES // layout.stride, _BATCH_SHARED_BYTES // max(sum(_shared_sizes(shader).values()), 1))
    work = 0.0
    for workgroups in schedule.batches(layout.workgroups, max(fitting, 1)):
        done = workgroups.start
        if settings.work_limit and done >= fitting and work * layout.workgroups / done > settings.work_limit:
            raise TooLarge(
                f"{layout.workgroups:,} workgroups of {layout.invocations} invocations would take too long to emulate"
            )
        lanes = np.arange(workgroups.start * layout.stride, workgroups.stop * layout.stride)
        everyone = Mask.of(layout.exists(lanes))
        ordering.begin_batch(int(lanes[0]), everyone, schedule.sequence(len(lanes)))
        regions = {**bindings.regions, **_shared_regions(shader, len(workgroups))}
        batches = [Batch(run, lanes, mask, regions) for mask in _cohorts(layout, lanes, everyone, schedule)]
        for batch in batches:
            _set_up(batch, shader, bindings)
        _take_turns(batches, shader, everyone)
        ordering.end_batch()
        work += sum(batch.steps for batch in batches) * (1 + len(lanes) / _LANES_PER_STEP)
    journal.work += work


def _require_few_enough(groups: Triple, limits: Triple) -> None:
    for axis, count, limit in zip("xyz", groups, limits, strict=True):
        if count > limit:
            over = f"is over the device's limit of {limit:,} (maxComputeWorkGroupCount)"
            raise BeyondDevice(f"an indirect dispatch's workgroup count of {count:,} in {axis} {over}")


def _cohorts(layout: Layout, lanes: Lanes, everyone: Mask, schedule: Schedule) -> list[Mask]:
    if len(cohorts := schedule.cohorts(layout.subgroups)) == 1:
        return [everyone]
    return [Mask.of(everyone.bits & np.isin(lanes % layout.stride // layout.width, one)) for one in cohorts]


def _take_turns(batches: Sequence[Batch], shader: Shader, everyone: Mask) -> None:
    """Run each batch until it ends or reaches a barrier, and let them pass once none can get further."""
    running = {batch: flow.run(batch, shader.main.body, batch.main) for batch in batches}
    while waiting := {batch: arrival for batch, code in running.items() if (arrival := next(code, None))}:
        stalls = [batch.stall[1] for batch in waiting if batch.stall and batch.stall[0] == batch.run.changes]
        if len(stalls) == len(waiting):
            raise stalls[0]
        barriers.meet(batches[0], list(waiting.values()), everyone)
        for batch in waiting:
            batch.barriers += 1


def _shared_sizes(shader: Shader) -> dict[int, int]:
    return {
        id_: padded_size(shader.pointee(id_)) for id_ in sorted(shader.globals) if shader.storage(id_) == "Workgroup"
    }


def _set_up(batch: Batch, shader: Shader, bindings: Bindings) -> None:
    batch.values = values = list(shader.initial_values)
    for variable in shader.globals:
        storage, name, initial = shader.storage(variable), shader.name_of(variable), shader.variables[variable].ids
        if storage == "Workgroup":
            values[variable] = start_of(first_region(variable))
        elif storage == "Input":
            built_in = shader.module.decorations(variable)["BuiltIn"].removesuffix("KHR")
            values[variable] = (variables.Variable(name, batch.layout.built_in(built_in, batch.lanes), batch.main),)
        elif storage == "Private":
            value = values[initial[0]] if initial else variables.unset(shader.pointee(variable))
            values[variable] = (variables.Variable(name, value, batch.main, may_be_unset=not initial),)
        elif storage == "UniformConstant":
            values[variable] = (variables.Variable(name, bindings.values[variable], batch.main),)
        else:
            values[variable] = bindings.values[variable]


def _shared_regions(shader: Shader, workgroups: int) -> dict[int, Region]:
    sizes, blocks = _shared_sizes(shader), shader.shared_blocks
    regions: dict[int, Region] = {}
    for declared in (blocks, *([id_] for id_ in sizes if id_ not in blocks)):
        if not (sharers := [id_ for id_ in declared if id_ in sizes]):
            continue
        stride = 8 + max(sizes[id_] for id_ in sharers) // 8 * 8
        # Vulkan allows no initial value but zeros. Even an unused block's initialiser zeroes those that alias it.
        zeroed = any(shader.variables[id_].ids for id_ in declared)
        words = np.full(workgroups * stride // 4, 0 if zeroed else JUNK, np.uint32)
        memory = Memory(words.view(np.uint8), watched=True, blank=not zeroed)
        for id_ in sharers:
            regions[first_region(id_)] = Region(f"shared {shader.name_of(id_)}", memory, sizes[id_], SHARED, stride)
    return regions
