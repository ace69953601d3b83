import numpy as np
import pytest
from harness import check
from hypothesis import given, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import shader_clock
from uvkbench.kernels import argmax, transfer
from uvkbench.model.errors import WrongResult
from uvkbench.shader.entry import entry_point


@pytest.mark.parametrize("memory", transfer.MEMORIES)
@given(n=st.integers(1, 3000), groups=st.integers(1, 9))
def test_every_destination_holds_the_sum(device, memory, n, groups):
    x = random_array((3, n), seed=n)
    axes = {"source_memory": memory, "destination_memory": memory, "local_size": 24, "groups": groups}
    found = evaluate(device, "transfer", x, destinations=2, **axes)
    np.testing.assert_array_equal(found, [x[0] + x[1] + x[2]] * 2)


def fenced_before_the_stop_reading(kernel):
    """Whether the shader ends with a store, a device-scope release fence, a barrier and a clock reading, in order."""
    entry = entry_point(Program(kernel).job.launches[0].spirv)
    module, accesses = entry.module, entry.accesses

    def events(function):
        for found in module.functions[function]:
            if found.op == "FunctionCall":
                yield from events(found.operands[0])
            elif found.op == "MemoryBarrier":
                scope, semantics = map(entry.defaults.integer, found.operands)
                if scope == 1 and semantics & 0x40 and semantics & 0xC:
                    yield "fence"
            elif found.op in ("ControlBarrier", "ReadClockKHR"):
                yield found.op
            elif found.op == "Store" and any(
                module.decorations(origin.variable).get("Binding") == "1"
                for origin in accesses.origins(found.operands[0])
            ):
                yield "store"

    order = list(events(entry.function))
    return order[-4:] == ["store", "fence", "ControlBarrier", "ReadClockKHR"]


FENCE = "memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);"
STOP = "uint stop = clockRealtime2x32EXT().x;"


def test_the_fence_comes_before_the_stop_reading():
    assert fenced_before_the_stop_reading(transfer.kernel(random_array(8), clock=True))
    assert not fenced_before_the_stop_reading(transfer.kernel(random_array(8), clock=True, fence="off"))


@pytest.mark.parametrize(
    "edits", [[(FENCE, "")], [(FENCE, ""), (STOP, STOP + FENCE)], [("gl_ScopeDevice", "gl_ScopeWorkgroup")]]
)
def test_a_removed_moved_or_narrowed_fence_is_noticed(mutate, edits):
    for old, new in edits:
        mutate("include/wg_clock.glsl", old, new)
    assert not fenced_before_the_stop_reading(transfer.kernel(random_array(8), clock=True))


@given(origin=st.integers(0, 2**32 - 1) | st.integers(2**32 - 200, 2**32 - 1))
def test_the_span_survives_a_wrap_and_omits_empty_workgroups(origin):
    readings = np.array([[50, 120, 1], [0, 9000, 0], [10, 170, 1], [60, 100, 1]])
    readings[:, :2] += origin
    assert shader_clock.span((readings % 2**32).astype(np.uint32)) == (160, 70)


def test_workgroups_without_work_say_so(lavapipe):
    kernel = transfer.kernel(random_array(600), groups=5, clock=True)
    with Loaded(lavapipe, Program(kernel).work, "vulkan") as loaded:
        loaded.run()
        assert loaded.read(loaded.work.clock_readings)[:, 2].tolist() == [1, 1, 1, 0, 0]


def test_the_shader_timer(lavapipe):
    found = check(lavapipe, transfer.kernel(random_array(2**16), groups=8, clock=True), timer="shader")
    assert (found.timer, "host-timed" in found.flags) == ("shader", False)
    assert 0 <= found.metrics["spread_us"] < found.metrics["in_kernel_us"]


def test_the_shader_timer_says_what_is_missing(driver):
    with pytest.raises(Unsupported, match="kernel reads no clock"):
        check(driver("lavapipe4"), argmax.kernel(random_array(8)), timer="shader")
    with pytest.raises(Unsupported, match="does not support shaderDeviceClock"):
        check(driver("swiftshader"), transfer.kernel(random_array(8)), timer="shader")


@pytest.mark.parametrize(
    ("old", "new"), [("i < end;", "i < end - 1u;"), ("source = 1u", "source = 2u"), ("+= sources", "-= sources")]
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, old, new):
    mutate("transfer/transfer.comp", old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), transfer.kernel(random_array((2, 4096)), groups=4))
