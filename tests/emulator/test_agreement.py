"""The emulator against real drivers."""

import subprocess

import numpy as np
import pytest
import random_shaders

import uvkbench
from uvkbench import Dispatch, Kernel, Output
from uvkbench.shader.glsl import compile_glsl
from uvkbench.shader.tools import find_tool

COUNT = 192
HEAD = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Seeds { uvec4 seeds[]; };
layout(binding = 1) writeonly buffer Results { uvec4 results[]; };
struct Pair { uint key; vec2 values[2]; };
const uint TABLE[7] = uint[](3u, 1u, 4u, 1u, 5u, 9u, 2u);
uvec4 wide(uint64_t x) { return uvec4(unpackUint2x32(x), 0u, 0u); }
uvec4 bits(vec4 x) { return floatBitsToUint(x); }
void main() {
    uvec4 u = seeds[gl_GlobalInvocationID.x], r;
    ivec4 s = ivec4(u);
    uint64_t big = packUint2x32(u.xy), other = packUint2x32(u.zw) >> (u.x & 31u) | 1ul;
    vec4 f = vec4(s >> 20) / 256.0, part = vec4(u >> 22) / 1100.0 + 0.01;
    mat3 m = mat3(f.xyz, f.wzy, part.xyz) + mat3(20.0);
"""
# Statements that leave their result in r.
EXACT = [
    *(f"r = u {op} (u.yzwx >> 9 | 1u);" for op in "+-*/%&|^"),
    "r = uvec4(s / (s.yzwx >> 12 | 1));",
    "r = uvec4((s & 0xffff) % (s.yzwx & 63 | 1)) + uvec4(-s) + ~u;",
    "r = (u << (u.yzwx & 31u)) ^ (u >> (u.wxyz & 31u)) ^ uvec4(s >> (s.zwxy & 31));",
    "r = uvec4(lessThan(s, s.yzwx)) + 2u * uvec4(greaterThanEqual(u, u.yzwx)) + 4u * uvec4(lessThanEqual(f, f.yzwx));",
    "r = uvec4(any(equal(u & 3u, uvec4(0u))), all(notEqual(u & 3u, uvec4(0u))), s.x > s.y ^^ u.z < u.w, !(f.x > 0.0));",
    "r = uvec4(bitCount(u.x), findLSB(u.y & 0xf00u), findMSB(u.z >> (u.w & 31u)), findMSB(s.w >> (s.x & 31)));",
    "int at = s.z & 15, n = s.w & 15; r = uvec4(bitfieldExtract(u.x, at, n), bitfieldExtract(s.x, at, n), 0, 0);",
    "r = uvec4(bitfieldInsert(u.x, u.y, s.z & 15, s.w & 15), bitfieldReverse(u.y), bitfieldExtract(s.x, 0, 32), 0);",
    "r.x = uaddCarry(u.x, u.y, r.y); r.z = usubBorrow(u.z, u.w, r.w);",
    "ivec2 high, low; umulExtended(u.x, u.y, r.x, r.y); imulExtended(s.xy, s.zw, high, low); r.zw = high ^ low.yx;",
    "r = uvec4(min(s.x, s.y), max(u.x, u.y), clamp(s.z, -99999, 1 << 29), abs(s.w) + sign(s.x));",
    "r = wide(big * other + big / other + big % other + (big >> (u.z & 63u)));",
    "r = wide(uint64_t(int64_t(big) / int64_t(other) + (int64_t(big) >> (u.w & 63u)) + int64_t(s.x)));",
    "r = uvec4(u8vec4(u) * u8vec4(u.yzwx) + uint8_t(200)) + uvec4(ivec4(i8vec4(s) >> 2));",
    "r = uvec4(i16vec4(s) * i16vec4(s.yzwx)) + uvec4(u16vec4(u) / uint16_t(7));",
    "r = uvec4(unpack8(u.x)) + pack32(u16vec2(u.yz)) + uvec4(unpack16(big));",
    "r = uvec4(ivec4(f * 100.0)) + uvec4(abs(f)) + bits(vec4(u >> 9)) + bits(vec4(s >> 9));",
    "r = bits(vec4(floor(f.x), ceil(f.y), trunc(f.z), roundEven(f.w)) + fract(f) + sign(f) + step(f, f.yzwx));",
    "r = bits(min(f, f.yzwx) + 2.0 * max(f, part.x > 0.5 ? f.wzyx : -f) + clamp(f, -1.0, 2.0));",
    "float nan = uintBitsToFloat(u.x | 0x7f000000u); r = uvec4(isnan(nan), isinf(nan), nan != nan, nan < 1.0);",
    "r = uvec4(packHalf2x16(f.xy), packUnorm4x8(part), packSnorm2x16(f.zw / 7.0), packSnorm4x8(f / 7.0));",
    "ivec4 e; vec4 whole; r = bits(frexp(f, e) + ldexp(f, s & 7) + modf(f, whole) * 2.0 + whole) + uvec4(e);",
    "r = bits(vec4(f16vec4(s >> 27) * f16vec4(s.yzwx >> 27) + 0.5hf));",
    "r = uvec4(unpackDouble2x32(double(s.x) * double(s.y >> 12) + 0.25lf), uint(double(u.z) / 2.0lf), 0u);",
    "r = u; r[u.x & 3u] = u[u.y & 3u] + TABLE[u.z % 7u]; r = mix(r, r.wzyx, bvec4(u & 1u));",
    "Pair p[3]; for (uint i = 0u; i < 3u; ++i) p[i] = Pair(i, vec2[](f.xy, f.zw));"
    "p[u.x % 3u].values[u.y & 1u].y = 7.0; Pair q = p[u.z % 3u]; r = bits(vec4(q.values[0], q.values[1])) + q.key;",
    "r = u; while (r.x % 7u != 0u) { r.y = r.x; r.x = r.x / 3u; if (r.x % 11u == 3u) break; r.z++; }",
    "r = u; do { switch (r.x & 3u) { case 0u: r.y++; case 2u: r.z += 2u; continue; default: r.w ^= r.x; } }"
    "while ((r.x >>= 5) > 999u);",
]
CLOSE = [
    "vec4(sin(f.x), cos(f.y), tan(part.z), atan(f.w, f.x + 0.001))",
    "vec4(asin(part.x), acos(part.y), atan(f.z), radians(f.w) + degrees(part.x))",
    "vec4(sinh(part.x), cosh(part.y), tanh(f.z), asinh(part.w) + acosh(2.0 + part.x) + atanh(part.y))",
    "vec4(exp(f.x), log(part.y), exp2(f.z), log2(part.w))",
    "vec4(pow(part.x, f.y / 4.0), sqrt(part.y), inversesqrt(part.z), f.w / part.w)",
    "vec4(mod(f.x, 1.37), mix(f.x, f.y, part.z), smoothstep(-3.0, 4.0, f.z), fma(f.x, f.y, f.z))",
    "vec4(length(f), distance(f, part), dot(f, part), determinant(m))",
    "vec4(cross(f.xyz, part.xyz) + normalize(part.xyz), determinant(mat2(f)))",
    "reflect(f, normalize(part)) + faceforward(part, f, part) + refract(normalize(f), normalize(part), 0.6)",
    "vec4(m * f.xyz + part.xyz * m + (inverse(m) * transpose(m))[1] + outerProduct(f.xyz, part.xy)[1], 0.0)",
    "unpackUnorm4x8(u.x) + unpackSnorm4x8(u.y) + vec4(unpackSnorm2x16(u.z), unpackUnorm2x16(u.w))",
    "vec4(unpackHalf2x16(u.x & 0xbfffbfffu), (m * 0.5)[u.y % 3u].xy)",
]


@pytest.fixture(scope="module")
def emulator():
    with uvkbench.open_device("emulator:8") as device:
        yield device


@pytest.mark.parametrize("name", ["lavapipe4", "lavapipe8", "lavapipe16"])
def test_random_shaders_agree_with_lavapipe(driver, tmp_path, name):
    compared, differing = random_shaders.differences(driver(name), tmp_path, seed=int(name.removeprefix("lavapipe")))
    assert len(compared) > 100 and not differing


def test_clustered_operations_agree_with_a_newer_lavapipe(driver, tmp_path):
    compared, differing = random_shaders.differences(driver("new_lavapipe"), tmp_path, 0, ["subgroupClustered"])
    assert len(compared) > 20 and not differing


@pytest.mark.parametrize("optimised", [False, True])
def test_instructions_agree_with_lavapipe(driver, emulator, tmp_path, optimised):
    """spirv-opt turns variables into OpPhi, and values outlive their loops."""
    statements = [*EXACT, *(f"r = bits({expression});" for expression in CLOSE)]
    stores = (
        f"{{ {one} results[{COUNT * row} + gl_GlobalInvocationID.x] = r; }}" for row, one in enumerate(statements)
    )
    path = tmp_path / "instructions.comp"
    path.write_text(HEAD + "\n".join(stores) + "}")
    if optimised:
        spirv, path = compile_glsl(path), path.with_suffix(".spv")
        subprocess.run([find_tool("spirv-opt"), "-O", "-", "-o", path], input=spirv, check=True)
    seeds = np.random.default_rng(1).integers(0, 2**32, (COUNT, 4), np.uint32)
    kernel = Kernel(Dispatch(path, [seeds, Output((len(statements), COUNT, 4), "u32")], groups=COUNT // 64))
    real, emulated = (uvkbench.evaluate(device, kernel) for device in (driver("new_lavapipe"), emulator))
    assert [statement for row, statement in enumerate(EXACT) if (real[row] != emulated[row]).any()] == []
    for row, expression in enumerate(CLOSE, len(EXACT)):
        np.testing.assert_allclose(emulated[row].view("f4"), real[row].view("f4"), 2e-3, 2e-3, err_msg=expression)
