"""Run one launch, a batch of workgroups at a time."""

from collections.abc import Mapping

import numpy as np

from uvkbench.emulator import flow
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.bindings import Bindings, Storage, first_region
from uvkbench.emulator.datatypes import JUNK
from uvkbench.emulator.faults import TooLarge, lacks
from uvkbench.emulator.instructions.pointers import start_of
from uvkbench.emulator.instructions.variables import Variable
from uvkbench.emulator.layout import BUILT_INS, Layout
from uvkbench.emulator.memory import Memory, Region
from uvkbench.emulator.ordering import Events, Ordering
from uvkbench.emulator.settings import Order, Settings
from uvkbench.emulator.shader import Shader, load
from uvkbench.model.job import Buffer, Launch

MAX_SHARED_BYTES = 64 << 10
_MAX_LANES = 1 << 28
# Enough that NumPy's work on an instruction outweighs Python's, and few enough to stay in the cache.
_BATCH_LANES = 1 << 14
_BATCH_SHARED_BYTES = 2 << 20
# An instruction on this many lanes takes about twice as long as on one.
_LANES_PER_STEP = 2048


def prepare(launch: Launch) -> Shader:
    """Raises Unsupported or ShaderError if the launch cannot be run."""
    shader = load(launch.spirv, launch.entry, launch.constants)
    for variable in shader.globals:
        storage, built_in = shader.type_of(variable).storage, shader.decorations[variable].get("BuiltIn", "")
        if storage == "Input" and built_in.removesuffix("KHR") not in BUILT_INS:
            raise lacks(f"the built-in {built_in}")
        if storage == "Private":
            shader.pointee(variable).require_small()
        elif storage not in ("Input", "Workgroup", "PushConstant", "StorageBuffer", "Uniform", "UniformConstant"):
            raise lacks(f"the storage class {storage}")
    if max(_shared_sizes(shader).values(), default=0) > 4 * MAX_SHARED_BYTES:
        raise lacks(f"room for more than {MAX_SHARED_BYTES:,} bytes of shared memory")
    return shader


def may_wait(launch: Launch) -> bool:
    """Whether one of its workgroups may wait for another."""
    return prepare(launch).main.waits and (launch.groups != (1, 1, 1) or launch.indirect is not None)


@np.errstate(all="ignore")
def run(launch: Launch, storage: Mapping[Buffer, Storage], events: Events, settings: Settings) -> None:
    """Raises Fault at the first that the shader commits."""
    shader, groups = prepare(launch), launch.groups
    if launch.indirect:
        buffer, offset = launch.indirect
        groups = tuple(storage[buffer].memory.data[offset : offset + 12].view(np.uint32).tolist())
    layout = Layout(groups, launch.local_size, settings, reverse=settings.order is Order.REVERSE)
    if layout.workgroups * layout.stride > _MAX_LANES:
        raise TooLarge(f"{layout.workgroups:,} workgroups of {layout.invocations} are too many to emulate")
    bindings, ordering = Bindings(shader, launch, storage), Ordering(layout, events)
    fitting = min(_BATCH_LANES // layout.stride, _BATCH_SHARED_BYTES // max(sum(_shared_sizes(shader).values()), 1))
    size, work = max(fitting, 1) if settings.order is Order.TOGETHER else 1, 0.0
    for first in range(0, layout.workgroups, size):
        if settings.work_limit and first and work * layout.workgroups / first > settings.work_limit:
            raise TooLarge(f"{layout.workgroups:,} workgroups of {layout.invocations} would take too long to emulate")
        batch = Batch(layout, ordering, range(first, min(first + size, layout.workgroups)), settings.step_limit)
        _set_up(batch, shader, bindings)
        flow.run(batch, shader.main.blocks, batch.main)
        ordering.end_batch()
        work += batch.steps * (1 + len(batch.lanes) / _LANES_PER_STEP)


def _shared_sizes(shader: Shader) -> dict[int, int]:
    return {id_: shader.pointee(id_).size for id_ in shader.globals if shader.type_of(id_).storage == "Workgroup"}


def _set_up(batch: Batch, shader: Shader, bindings: Bindings) -> None:
    batch.values, batch.views = list(shader.initial_values), bindings.views
    batch.regions = {**bindings.regions, **_shared_regions(batch, shader)}
    for variable in shader.globals:
        storage, initial = shader.type_of(variable).storage, shader.variables[variable].ids
        if storage == "Workgroup":
            batch.values[variable] = start_of(first_region(variable))
            continue
        if storage == "Input":
            value = batch.layout.built_in(shader.decorations[variable]["BuiltIn"].removesuffix("KHR"), batch.lanes)
        elif storage == "Private":
            value = batch.values[initial[0]] if initial else shader.pointee(variable).filled(JUNK)
        elif storage == "UniformConstant":
            value = bindings.values[variable]
        else:
            batch.values[variable] = bindings.values[variable]
            continue
        batch.values[variable] = (Variable(shader.name_of(variable), value, batch.main),)


def _shared_regions(batch: Batch, shader: Shader) -> dict[int, Region]:
    sizes, workgroups = _shared_sizes(shader), len(batch.lanes) // batch.layout.stride
    regions: dict[int, Region] = {}
    memory = None
    for variable, size in sizes.items():
        # Shared blocks lie on top of each other.
        overlaps = "Block" in shader.decorations[shader.pointee(variable).id]
        stride = 8 + (max(sizes.values()) if overlaps else size) // 8 * 8
        # Vulkan allows no initial value but zeros.
        zeroed = bool(shader.variables[variable].ids)
        if not (overlaps and memory):
            words = np.full(workgroups * stride // 4, 0 if zeroed else JUNK, np.uint32)
            memory = Memory(words.view(np.uint8), watched=True, blank=not zeroed)
        regions[first_region(variable)] = Region(f"shared {shader.name_of(variable)}", memory, size, stride)
    return regions
