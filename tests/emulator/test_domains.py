"""Each instruction's result is undefined for just those operands that the specifications name."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from emulation import HEAD

from uvkbench.shader import glsl
from uvkbench.shader.evaluation import domains
from uvkbench.shader.evaluation.values import origin_of, plain, scalars
from uvkbench.shader.module import read
from uvkbench.shader.specialised import Specialised
from uvkbench.shader.types import components, dtype_of

COUNT = 400


def signed(value, bits):
    return value - (value >> bits - 1 << bits)


def too_large(bits, x, power):
    info, power = np.finfo(f"f{bits // 8}"), signed(power, 32)
    if power > {16: 16, 32: 128, 64: 1024}[bits] or not math.isfinite(x):
        return power > info.maxexp or math.isinf(x)
    return abs(Fraction(x)) * Fraction(2) ** max(power, -9) > Fraction(float(info.max))


def lone_nan(*operands):
    return len(set(map(math.isnan, operands))) > 1


# Each takes the bits of the result, and the operands as Python's numbers. Integers come unsigned.
UNDEFINED = {
    **dict.fromkeys(("UDiv", "UMod", "FMod"), lambda bits, a, b: b == 0),
    "SDiv": lambda bits, a, b: b == 0 or (signed(a, bits), signed(b, bits)) == (-(2 ** (bits - 1)), -1),
    "SMod": lambda bits, a, b: signed(a, bits) < 0 or signed(b, bits) <= 0,
    "FDiv": lambda bits, a, b: a == b == 0,
    **dict.fromkeys(("ShiftLeftLogical", "ShiftRightLogical", "ShiftRightArithmetic"), lambda bits, a, b: b >= bits),
    **dict.fromkeys(
        ("BitFieldInsert", "BitFieldUExtract", "BitFieldSExtract"), lambda bits, *all_: sum(all_[-2:]) > bits
    ),
    "ConvertFToU": lambda bits, x: not -1 < x < 2**bits,
    "ConvertFToS": lambda bits, x: not -(2 ** (bits - 1)) - 1 < x < 2 ** (bits - 1),
    **dict.fromkeys(("Asin", "Acos"), lambda bits, x: abs(x) > 1),
    "Acosh": lambda bits, x: x < 1,
    "Atanh": lambda bits, x: abs(x) >= 1,
    "Sqrt": lambda bits, x: x < 0,
    **dict.fromkeys(("Log", "Log2", "InverseSqrt"), lambda bits, x: x <= 0),
    **dict.fromkeys(("Sin", "Cos", "Tan", "Fract"), lambda bits, x: math.isinf(x)),
    "FrexpStruct": lambda bits, x: not math.isfinite(x),
    "FSign": lambda bits, x: math.isnan(x),
    "Atan2": lambda bits, y, x: x == y == 0,
    "Pow": lambda bits, x, y: x < 0 or (x == 0 and y <= 0),
    "Ldexp": too_large,
    **dict.fromkeys(("FMin", "FMax"), lambda bits, x, y: lone_nan(x, y)),
    "FClamp": lambda bits, x, low, high: low > high or lone_nan(x, low, high),
    "UClamp": lambda bits, x, low, high: low > high,
    "SClamp": lambda bits, x, low, high: signed(low, bits) > signed(high, bits),
    "SmoothStep": lambda bits, low, high, x: low >= high,
    **dict.fromkeys(("IAdd", "IMul", "FAdd", "Exp", "Tanh", "Floor", "SAbs"), lambda bits, *operands: False),
}
INTEGERS = "a / b + a % b + (a << b) + (a >> T(k)) * clamp(a, b, a)"
FLOATS = "a / b + mod(a, b) + sqrt(a) + inversesqrt(a) + fract(a) + sign(a) + floor(a) + ldexp(a, k) + frexp(a, k)"
FLOATS += " + min(a, b) + max(a, b) + clamp(a, b, a) + smoothstep(a, b, a)"
FLOATS += "".join(f" + T({sign}{bits}vec2(a))" for sign in "iu" for bits in (8, 16, 32, 64))
NARROW_ONLY = ("asin", "acos", "acosh", "atanh", "log", "log2", "sin", "cos", "tan", "exp", "tanh")
NARROW_FLOATS = " + ".join(f"{name}(a)" for name in NARROW_ONLY)
USES = [
    *((f"{sign}{bits}vec2", INTEGERS + " + abs(a)" * (sign == "i")) for sign in "iu" for bits in (8, 16, 32, 64)),
    *((kind, "bitfieldExtract(a, k.x, k.y) + bitfieldInsert(a, b, k.x, k.y)") for kind in ("ivec2", "uvec2")),
    *((f"f{bits}vec2", FLOATS) for bits in (16, 32, 64)),
    *((f"f{bits}vec2", f"{NARROW_FLOATS} + atan(a, b) + pow(a, b)") for bits in (16, 32)),
]


@pytest.fixture(scope="module")
def instructions(tmp_path_factory):
    """A module, and its instructions by name and type. An extended one has its own name."""
    blocks = (f"{{ {kind} a, b; ivec2 k; a = {text.replace('T(', kind + '(')}; }}" for kind, text in USES)
    (path := tmp_path_factory.mktemp("domains") / "s.comp").write_text(f"{HEAD}void main() {{ {''.join(blocks)} }}")
    module = read(glsl.compile_glsl(path))
    named = (
        replace(found, op=found.operands[1], operands=found.operands[2:]) if found.op == "ExtInst" else found
        for found in module.instructions
    )
    return Specialised(module), [found for found in named if found.op in UNDEFINED]


def edges(dtype):
    """The values at which any rule begins, with their neighbours."""
    if dtype.kind == "u":
        near = [0, 8, 16, 32, 64, 128, 1024, 2 ** (8 * dtype.itemsize - 1)]
        return np.array([(one + step) % 2 ** (8 * dtype.itemsize) for one in near for step in (-1, 0, 1)], dtype)
    sizes = np.array([0, 0.5, 1, 129, 32769, 2**31 + 1, *(2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64))], dtype)
    sizes = np.concatenate([sizes, np.nextafter(sizes, dtype.type(0)), np.nextafter(sizes, dtype.type(np.inf))])
    return np.concatenate([sizes, -sizes, np.array([np.inf, -np.inf, np.nan], dtype)])


def drawn(rng, dtype):
    """Every edge comes up, and 0, 1 and the ends of the range often enough to meet each other."""
    top = 2 ** (8 * dtype.itemsize)
    often = np.array([0, 1, top - 1, top // 2] if dtype.kind == "u" else [0, 1, -1, np.nan], dtype)
    return rng.permutation(np.concatenate([np.resize(edges(dtype), COUNT // 2), np.resize(often, COUNT // 2)]))


@np.errstate(all="ignore")
def test_each_rule_fires_where_the_specification_says(instructions):
    (module, code), rng = instructions, np.random.default_rng(1)
    assert {found.op for found in code} == UNDEFINED.keys()
    for found in code:
        types = [module.type_of(id_) for id_ in found.ids]
        columns = [[drawn(rng, dtype_of(one)) for _ in range(components(one) or 1)] for one in types]
        result = module.function(found)(*(tuple(one) if len(one) > 1 else one[0] for one in columns))
        for number, scalar in enumerate(scalars(result)):
            operands = list(zip(*(one[number % len(one)].tolist() for one in columns), strict=True))
            expected = [UNDEFINED[found.op](8 * plain(scalar).itemsize, *one) for one in operands]
            differing = np.flatnonzero((origin_of(scalar) != 0) != np.array(expected))
            assert not len(differing), (found.op, plain(scalar).dtype, operands[differing[0]])


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_a_promise_not_to_wrap_is_held_exactly(bits):
    dtype = np.dtype(f"u{bits // 8}")
    pairs = list(itertools.product(edges(dtype).tolist(), repeat=2))
    for name, exact in (("IAdd", int.__add__), ("ISub", int.__sub__), ("IMul", int.__mul__)):
        as_signed, as_unsigned = domains.rules_for(
            name, dtype, dict.fromkeys(("NoSignedWrap", "NoUnsignedWrap")), False
        )
        results = [(exact(signed(a, bits), signed(b, bits)), exact(a, b)) for a, b in pairs]
        wrapped = [(signed(one % 2**bits, bits) != one, other % 2**bits != other) for one, other in results]
        found = [rule.broken(*np.array(pairs, dtype).T) for rule in (as_signed, as_unsigned)]
        np.testing.assert_array_equal(np.transpose(found), wrapped)


@np.errstate(all="ignore")
def test_ldexp_uses_all_bits_of_a_64_bit_exponent(instructions):
    module, code = instructions
    found = next(one for one in code if one.op == "Ldexp" and dtype_of(module.type(one.type)) == np.float32)
    powers = np.array([3, -(2**32), -(2**63), -(2**32) + 3, 2**32], np.int64).view(np.uint64)
    result = module.function(found)(np.float32(1.5), powers)
    assert plain(result)[:4].tolist() == [12, 0, 0, 0]
    assert (origin_of(result) != 0).tolist() == [False] * 4 + [True]
