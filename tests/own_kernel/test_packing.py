"""What is packed is what a real shader reads back, for blocks of any shape."""

import itertools
import struct

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st
from own_shaders import write_shader

from uvkbench import DTYPES, Dispatch, Kernel, Output, ShaderError, Unsupported, evaluate
from uvkbench.engine.binding.program import Program

HEAD = """
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
layout(binding = 0) writeonly buffer Out { double y[]; };
"""
SCALARS = {name: f"{dtype.name}_t" for name, dtype in DTYPES.items()}
PLAIN = st.one_of(
    st.tuples(st.just("scalar"), st.sampled_from(list(DTYPES))),
    st.tuples(st.just("vector"), st.sampled_from(list(DTYPES)), st.integers(2, 4)),
    st.tuples(st.just("matrix"), st.integers(2, 4), st.integers(2, 4)),
)
TYPES = st.recursive(
    PLAIN,
    lambda inner: (
        st.tuples(st.just("array"), inner, st.integers(1, 3))
        | st.tuples(st.just("struct"), st.lists(inner, min_size=1, max_size=3))
    ),
    max_leaves=3,
)


class Block:
    """GLSL for a block of these members, with a distinct value for each number in it."""

    def __init__(self, members):
        self.structs, self.reads, self.expected = [], [], []
        self.members = self.declare(members)
        self.values = self.fill(("struct", members), "block")

    def declare(self, members):
        return " ".join(f"{self.name(member)} m{index};" for index, member in enumerate(members))

    def name(self, type_):
        match type_:
            case "scalar", kind:
                return SCALARS[kind]
            case "vector", kind, count:
                return f"{kind}vec{count}"
            case "matrix", rows, columns:
                return f"mat{columns}x{rows}"
            case "array", inner, count:
                base, bracket, rest = self.name(inner).partition("[")
                return f"{base}[{count}]{bracket}{rest}"
        members = self.declare(type_[1])
        self.structs.append(f"struct S{len(self.structs)} {{ {members} }};\n")
        return f"S{len(self.structs) - 1}"

    def fill(self, type_, path):
        match type_:
            case "scalar", kind:
                count = len(self.reads) % 120 + 1
                high = 2 ** min(int(kind[1:]) - 1, 40)
                self.expected.append({"f": count + 0.5, "i": count - high, "u": count + high}[kind[0]])
                self.reads.append(f"y[{len(self.reads)}] = double({path});\n")
                return self.expected[-1]
            case "vector", kind, count:
                return [self.fill(("scalar", kind), f"{path}[{index}]") for index in range(count)]
            case "matrix", rows, columns:
                cells = itertools.product(range(rows), range(columns))
                values = [self.fill(("scalar", "f32"), f"{path}[{column}][{row}]") for row, column in cells]
                return np.reshape(values, (rows, columns))
            case "array", inner, count:
                return [self.fill(inner, f"{path}[{index}]") for index in range(count)]
        return {f"m{index}": self.fill(member, f"{path}.m{index}") for index, member in enumerate(type_[1])}


@pytest.mark.parametrize(
    "layout", ["binding = 1, std140", "binding = 1, std430", "binding = 1, scalar", "push_constant"]
)
@settings(max_examples=8)
@given(members=st.lists(TYPES, min_size=2, max_size=4), order=st.sampled_from(["row_major", "column_major"]))
def test_a_shader_reads_back_every_member(tmp_path, lavapipe, layout, members, order):
    block = Block(members)
    declaration = f"layout({layout}, {order}) uniform B {{ {block.members} }} block;\n"
    shader = write_shader(
        tmp_path, f"{HEAD}{''.join(block.structs)}{declaration}void main() {{{''.join(block.reads)}}}"
    )
    y = Output(len(block.reads), "f64")
    pushed = layout == "push_constant"
    kernel = Kernel(Dispatch(shader, [y], push=block.values) if pushed else Dispatch(shader, [y, block.values]))
    assume(len(Program(kernel).job.launches[0].push) <= lavapipe.capabilities.max_push_bytes)
    assert evaluate(lavapipe, kernel).tolist() == block.expected


WIDE = HEAD + "".join(
    f"layout(constant_id = {id_}) const {name} {kind.upper()} = {name}(3);\n"
    for id_, (kind, name) in enumerate(SCALARS.items())
)
WIDE += "void main() {" + "".join(f"y[{i}] = double({kind.upper()});" for i, kind in enumerate(SCALARS)) + "}"


def held_by(kind):
    if kind.startswith("f"):
        return st.floats(width=int(kind[1:]), allow_nan=False, allow_subnormal=False)
    return st.integers(np.iinfo(DTYPES[kind]).min, np.iinfo(DTYPES[kind]).max)


@settings(max_examples=8)
@given(constants=st.fixed_dictionaries({}, optional={kind.upper(): held_by(kind) for kind in SCALARS}))
def test_constants_of_every_width(tmp_path, lavapipe, constants):
    dispatch = Dispatch(write_shader(tmp_path, WIDE), [Output(len(SCALARS), "f64")], constants=constants)
    assert evaluate(lavapipe, Kernel(dispatch)).tolist() == [float(constants.get(kind.upper(), 3)) for kind in SCALARS]


PUSHED = """
layout(push_constant) uniform P { layout(offset = 8) int64_t big; float16_t small; };
void main() { y[0] = double(big); y[1] = double(small); }
"""
RECORD = np.array((0, -5, 1.5), np.dtype([("", "u8"), ("big", "i8"), ("small", "f2")], align=True))


@pytest.mark.parametrize("push", [struct.pack("<8xqe", -5, 1.5), RECORD, [0, 0, -5, -1, 0x3E00]])
def test_push_constants_as_bytes_a_record_or_words(tmp_path, lavapipe, push):
    dispatch = Dispatch(write_shader(tmp_path, HEAD + PUSHED), [Output(2, "f64")], push=push)
    assert evaluate(lavapipe, Kernel(dispatch)).tolist() == [-5, 1.5]
    with pytest.raises(Unsupported, match="storagePushConstant16, but Kompute does not"):
        evaluate(lavapipe, Kernel(dispatch), backend="kompute")


@pytest.mark.parametrize(
    ("push", "message"),
    [
        (bytes(16), r"take 18 bytes; the dispatch gives 16 \(it declares i64 big, f16 small\)"),
        ({"big": 2**63, "small": 0}, "push constant big is i64, which cannot hold"),
        ({"big": 1, "small": 1e6}, "push constant small is f16, which cannot hold"),
        ({"big": 1}, "no value for push constant small"),
        (7, "a dict, a list or bytes, not 7"),
    ],
)
def test_push_constants_that_do_not_fit(tmp_path, push, message):
    with pytest.raises(ShaderError, match=message):
        Program(Kernel(Dispatch(write_shader(tmp_path, HEAD + PUSHED), [Output(2, "f64")], push=push)))
