"""Guard words, and what else a bound program promises the engine."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from own_shaders import write_shader

from uvkbench import Copy, Dispatch, Fill, Kernel, Output, Scratch, Unsupported, evaluate, random_floats
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running.loaded import Loaded
from uvkbench.model.sizes import size_text

X = np.arange(8, dtype=np.float32)
PAST = """
layout(binding = 0) buffer Out { uint head; uvec2 y[]; };
void main() { head = 1u; y[0] = uvec2(LENGTH); y[3] = uvec2(7u, 8u); }
"""


def past_the_end(folder, length):
    y = Output(8, "u32")
    return y, Program(Kernel(Dispatch(write_shader(folder, PAST), [y], defines={"LENGTH": length})))


def with_guard(loaded, buffer):
    words = np.empty((buffer.size + buffer.guard) // 4, np.uint32)
    loaded.device.read(loaded.backend, buffer, words.view(np.uint8).data)
    return words.tolist()


def add(folder, x=X, **settings):
    return Kernel(Dispatch(write_shader(folder), [x, Output(8)], **{"local_size": 8, "push": [8], **settings}))


@pytest.mark.parametrize("backend", ["vulkan", "kompute"])
def test_a_write_past_the_end_lands_in_the_guard(tmp_path, lavapipe, backend):
    y, program = past_the_end(tmp_path, "3u")
    assert program.guarded_twin() is None
    with Loaded(lavapipe, program.work, backend) as loaded:
        loaded.poison(5)
        loaded.run()
        assert with_guard(loaded, program.memory[y]) == [1, 5, 3, 3, 5, 5, 5, 5, 7, 8] + [5] * 254


@pytest.mark.parametrize("backend", ["vulkan", "kompute"])
def test_a_shader_that_asks_for_a_length_is_guarded_in_a_twin(tmp_path, lavapipe, backend):
    y, program = past_the_end(tmp_path, "y.length()")
    twin = program.guarded_twin()
    assert (program.memory[y].guard, twin.guarded_twin()) == (0, None)
    with Loaded(lavapipe, twin.work, backend) as loaded:
        loaded.poison(5)
        loaded.run()
        assert with_guard(loaded, twin.memory[y])[:11] == [1, 5, 3, 3, 5, 5, 5, 5, 7, 8, 5]


def test_copy_and_fill_steps_leave_the_guard(lavapipe):
    between, y = Scratch(2, fill=9), Output(2, "u32")
    program = Program(Kernel(Fill(between, 3), Copy(between, y)))
    with Loaded(lavapipe, program.work, "vulkan") as loaded:
        loaded.poison(5)
        loaded.run()
        assert with_guard(loaded, program.memory[between]) == [3, 3] + [9] * 256
        assert with_guard(loaded, program.memory[y]) == [3, 3] + [5] * 256


@pytest.mark.parametrize(("spare", "guard"), [(1024, 1024), (1020, 0), (0, 0)])
def test_a_buffer_at_the_limit_goes_without(lavapipe, spare, guard):
    y = Output(lavapipe.capabilities.max_buffer_bytes - spare, "u8")
    program = Program(Kernel(Fill(y)), capabilities=lavapipe.capabilities)
    assert (program.memory[y].guard, lavapipe.why_unsupported(program.job, "vulkan")) == (guard, None)


def test_given_memory_is_used_as_it_is(tmp_path):
    y, first = past_the_end(tmp_path, "3u")
    other, second = past_the_end(tmp_path, "y.length()")
    program = Program(second.kernel, memory={other: first.memory[y]})
    assert (program.job.buffers, program.guarded_twin()) == (first.job.buffers, None)


def test_sealed_work_keeps_its_inputs(tmp_path, lavapipe):
    x = X + 0.25
    work = Program(add(tmp_path, x)).sealed()
    x[:] = -1
    with Loaded(lavapipe, work, "vulkan") as loaded:
        loaded.run()
        np.testing.assert_array_equal(loaded.read(work.outputs[0]), X + 1.25)


def test_the_digest_follows_the_launch_and_not_the_data(tmp_path):
    changes = [{}, {"push": [7]}, {"groups": 2}, {"local_size": 4}, {"constants": {1: 2}}, {"x": random_floats(9)}]
    digests = [Program(add(tmp_path, **change)).work.digest for change in [*changes, {"defines": {"i": "j"}}]]
    assert len(set(digests)) == len(digests)
    assert Program(add(tmp_path, random_floats(8)), namespace="other").work.digest == digests[0]


def test_a_replaced_dispatch_keeps_its_folder(tmp_path):
    write_shader(tmp_path)
    script = "import dataclasses, os, uvkbench; d = uvkbench.Dispatch('mine.comp'); os.chdir('..'); "
    script += "print(dataclasses.replace(d, groups=2).path)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == str(tmp_path / "mine.comp"), done.stderr
    assert dataclasses.replace(Dispatch(__file__), shader="test_guards.py").path.samefile(__file__)


@pytest.mark.parametrize("x", [X.astype(">f4"), np.ma.array(X), X.view("u4"), X.view("c8"), np.repeat(X, 2)[::2]])
def test_arrays_that_hold_the_right_numbers(tmp_path, lavapipe, x):
    np.testing.assert_array_equal(evaluate(lavapipe, add(tmp_path, x)), X + 1)


@pytest.mark.parametrize("dtype", ["int64", "int32", "float16", "bool", "object"])
def test_arrays_that_a_float_buffer_would_misread(tmp_path, lavapipe, dtype):
    with pytest.raises(ValueError, match=dtype):
        evaluate(lavapipe, add(tmp_path, X.astype(dtype)))


def test_numpys_default_integers_and_masks_are_refused(tmp_path, lavapipe):
    shader = write_shader(tmp_path, "layout(binding = 0) buffer B { uint y[]; }; void main() { y[0]++; }", "u.comp")
    with pytest.raises(ValueError, match="32-bit integers, but its array is int64"):
        evaluate(lavapipe, Kernel(Dispatch(shader, [Output(4, "u32", initial=np.arange(2))])))
    with pytest.raises(ValueError, match="masked elements"):
        evaluate(lavapipe, add(tmp_path, np.ma.masked_less(X, 2)))


def test_an_oversized_input_is_refused_before_it_is_copied(tmp_path, lavapipe):
    huge = np.broadcast_to(np.float32(1), 1 << 40)
    with pytest.raises(Unsupported, match="a buffer of 4 TiB is over"):
        evaluate(lavapipe, add(tmp_path, huge))
    with pytest.raises(Unsupported, match="over Vulkan's 4 GiB"):
        evaluate(lavapipe, "argmax", huge)


def test_sizes_read_as_people_write_them():
    sizes = [1000, 49152, 1_600_000_000, 1023 << 20, 1 << 60]
    assert [*map(size_text, sizes)] == ["1,000 bytes", "48 KiB", "1.49 GiB", "1,023 MiB", "1,048,576 TiB"]
