"""Addresses in two words, and shaders whose addresses a draft cannot fill in."""

import numpy as np
import pytest
from harness import check
from own_shaders import write_shader

from uvkbench import Dispatch, Kernel, Output, ShaderError, evaluate
from uvkbench.cli import main
from uvkbench.engine.binding.program import Program
from uvkbench.engine.policies.draft.benchmark import draft

X = np.float32([1, 2, 3, 4])
HEAD = """
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 4) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float v[]; };
layout(buffer_reference) buffer Table { Floats floats; uint64_t offset; };
layout(binding = 0) buffer Out { float y[]; };
uint64_t at;
#define i gl_LocalInvocationIndex
"""
PAIRS = """
layout(push_constant) uniform P { uvec2 source; uvec2 target; uvec2 size; };
void main() { Floats(target).v[i] = Floats(source).v[i] + size.y; }
"""


@pytest.mark.parametrize("by_name", [True, False])
def test_a_uvec2_takes_a_buffer(tmp_path, lavapipe, by_name):
    y = Output(4, reference=lambda: X + 7)
    push = {"source": X, "target": y, "size": np.array([0, 7])} if by_name else [X, y, 0, 7]
    assert check(lavapipe, Kernel(Dispatch(write_shader(tmp_path, HEAD + PAIRS), [], push=push))).checked_runs


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"target": X}, "target is written, but holds an input"), ({"size": np.arange(3)}, "takes 2 values, not 3")],
)
def test_a_mistake_in_a_uvec2(tmp_path, changes, message):
    push = {"source": X, "target": Output(4), "size": [0, 7], **changes}
    with pytest.raises(ShaderError, match=message):
        Program(Kernel(Dispatch(write_shader(tmp_path, HEAD + PAIRS), [], push=push)))


@pytest.mark.parametrize(
    ("members", "address"),
    [
        ("uvec2 a;", "a"),
        ("uvec2 a; uint skip;", "uvec2(skip * 4u + a.x, a.y)"),
        ("uvec2 a;", "packUint2x32(a) + 4ul"),
        ("uvec2 a; uvec2 b;", "i < 2u ? a : b"),
        ("uint64_t a; Table table;", "table.offset + a"),
        ("uint64_t a; uint64_t skip; Table table;", "(at = a, at += table.offset, at += skip, at += 3ul, at)"),
    ],
)
def test_a_draft_gives_a_buffer_for_each_address(tmp_path, lavapipe, members, address):
    source = f"layout(push_constant) uniform P {{ {members} }}; void main() {{ y[i] = Floats({address}).v[i]; }}"
    names, kernels = {}, []
    exec(draft("mine", Dispatch(write_shader(tmp_path, HEAD + source))), names)
    names["test_mine"](kernels.append, 256)
    [dispatch] = kernels[0].dispatches
    assert all(isinstance(value, np.ndarray | Output) == (name != "skip") for name, value in dispatch.push.items())
    assert not evaluate(lavapipe, Kernel(dispatch, result=lambda read: read(dispatch.buffers["Out"])))[:4].any()


@pytest.mark.parametrize(
    ("block", "body", "message"),
    [
        ("(push_constant) uniform P { Table t; }", "y[i] = t.floats.v[i];", "stored behind another address"),
        ("(push_constant) uniform P { Table t; }", "y[i] = Floats(t.offset).v[i];", "stored behind another address"),
        ("(binding = 1) buffer B { Floats f; float sum; }", "sum = f.v[i];", "binding 1 (B), which it also writes"),
        ("(push_constant) uniform P { uint low, high; }", "y[i] = Floats(uvec2(low, high)).v[i];", "puts together"),
    ],
)
def test_no_draft_is_written_that_would_crash(tmp_path, monkeypatch, capsys, block, body, message):
    monkeypatch.chdir(tmp_path)
    write_shader(tmp_path, f"{HEAD}layout{block}; void main() {{ {body} }}")
    assert main(["new", "mine", "--from", "mine.comp"]) == 2 and message in capsys.readouterr().err
    assert not (tmp_path / "bench_mine.py").exists()
