"""Work out the references of a program's outputs, running those that are kernels."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from uvkbench.device.client import Device
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.evaluation import program_for, reader, result_in
from uvkbench.engine.running.holding import held_briefly
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.model.arrays import Array, plain_numbers, to_bytes, to_dtype, to_shape
from uvkbench.model.errors import ShaderError, Unsupported
from uvkbench.model.kernel import Expected, Kernel, Output


def expectations_of(device: Device, program: Program) -> list[Expectation]:
    """Return what each of the program's outputs must hold, in their order."""
    expected = {output: _expected(output) for output in program.outputs}
    by_kernel: dict[Kernel, dict[Output, Expected]] = {}
    for output, one in expected.items():
        values: object = one and one.values
        if one and isinstance(values, Kernel):
            by_kernel.setdefault(values, {})[output] = one
    found: dict[Output, Expectation] = {}
    for kernel, served in by_kernel.items():
        try:
            found |= _from_kernel(device, program, kernel, served)
        except (Unsupported, ShaderError) as error:
            raise type(error)(f"the reference kernel: {error}") from None
    expectations = [found.get(output) or Expectation(output, one) for output, one in expected.items()]
    if len(names := program.kernel.pass_names) > 1:
        for expectation, write in zip(expectations, program.last_writes.values(), strict=True):
            expectation.writer = names[write.step] if write.is_written else ""
    return expectations


def _expected(output: Output) -> Expected | None:
    if output.reference is None:
        return None
    reference: object = output.reference() if callable(output.reference) else output.reference
    return reference if isinstance(reference, Expected) else Expected(reference)  # type: ignore[arg-type]


def _from_kernel(
    device: Device, program: Program, kernel: Kernel, served: Mapping[Output, Expected]
) -> dict[Output, Expectation]:
    """Run the reference kernel on two different poisons. Bytes that keep the poison both times count as unwritten."""
    reference = program_for(device, kernel)
    sources = [_counterpart(output, program, reference, len(served) > 1) for output in served]
    runs: list[list[Array]] = []
    admit(device, reference.work, "vulkan")
    with held_briefly(device, reference.work, "vulkan") as loaded:
        read = reader(loaded, reference)
        for word in UNWRITTEN:
            loaded.reset_scratch()
            loaded.poison(word)
            loaded.run()
            runs.append([read(source) if source else np.asarray(result_in(loaded, reference)) for source in sources])
    found = {}
    for (output, expected), first, second in zip(served.items(), *runs, strict=True):
        values, unwritten = _without_poison(first, second, to_dtype(output.dtype).itemsize)
        found[output] = Expectation(output, replace(expected, values=values), unwritten)
    return found


def _counterpart(output: Output, program: Program, reference: Program, serves_several: bool) -> Output | None:
    """The reference's output to compare with, or None for the reference's result as `evaluate` gives it."""
    place = _numbered_places(program)[output]
    twin = next((other for other, where in _numbered_places(reference).items() if where == place), None)
    is_alike = twin is not None and to_shape(twin.shape) == to_shape(output.shape)
    if reference.kernel.result:
        # One result cannot stand for several outputs. And if both kernels have one, it is meant for `evaluate`.
        if not serves_several and not (program.kernel.result and is_alike):
            return None
    elif len(reference.outputs) == 1:
        return None
    elif len(program.outputs) == 1:
        # An earlier pass of the reference may keep what lies between its passes at that binding.
        writes = reference.last_writes
        return twin if twin and is_alike and writes[twin].step >= writes[reference.outputs[-1]].step else None
    if twin is None:
        raise ValueError(
            f"the reference kernel has no Output at {place[0]}, where this kernel has one: bind the outputs alike, "
            "or give this one a reference kernel of its own, with a `result` that reads the output to compare"
        )
    return twin


def _numbered_places(program: Program) -> dict[Output, tuple[str, int]]:
    """Where each output is last written. Outputs that passes write at one binding are counted from the last."""
    writes, seen = program.last_writes, Counter[Hashable]()
    numbered = {}
    for output in sorted(program.outputs, key=lambda output: -writes[output].step):
        numbered[output] = writes[output].place, seen[writes[output].place]
        seen[writes[output].place] += 1
    return numbered


def _without_poison(first: Array, second: Array, itemsize: int) -> tuple[Array, Array | None]:
    """The first run's values with zeros where both runs left poison, and a mark for each such byte of the output."""
    one, two = to_bytes(first), to_bytes(second)
    if first.shape != second.shape or np.array_equal(one, two):
        return first, None
    left = np.zeros(len(one), np.uint8)
    for old, new in set(zip(*(word.to_bytes(4, "little") for word in UNWRITTEN), strict=True)):
        left[(one == old) & (two == new)] = 0xFF
    marks = np.zeros_like(left)
    for found, marked in zip(
        plain_numbers(left.view(first.dtype)), plain_numbers(marks.view(first.dtype)), strict=True
    ):
        bits = f"u{found.itemsize}"
        # The low byte of a float that rounds differently from run to run can look like poison.
        marked.view(bits)[...] = found.view(bits) * (found.dtype.kind != "f" or ~found.view(bits) == 0)
    if not marks.any():
        return first, None
    unwritten = marks.astype(bool)
    values = (one * ~unwritten).view(first.dtype).reshape(first.shape)
    if itemsize != first.itemsize:
        unwritten = unwritten.reshape(first.size, -1).all(axis=1).repeat(itemsize)
    return values, unwritten
