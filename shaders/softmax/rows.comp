// Softmax over each row. A summary is the largest element, and the sum of exp(element - largest).
// Needs subgroup arithmetic and ballot if SUBGROUPS is defined, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#define INPUTS 1
#include "scaled_rows.glsl"

// Stands for the largest of elements that are all -inf, whose difference from -inf would be NaN.
const float LOWEST = -3.402823466e38;

uint padding() { return PER_WORD == 1u ? 0xff800000u : 0xfc00fc00u; }
vec2 empty_summary() { return vec2(LOWEST, 0.0); }

float exp_below(float top, float value) {
    precise float difference = value - top;
    return exp(difference);
}

vec2 held_summary() {
    vec2 summary = empty_summary();
    [[unroll]] for (uint i = 0u; i < HELD; ++i) summary.x = max(summary.x, held_element(i));
    [[unroll]] for (uint i = 0u; i < HELD; ++i) summary.y += exp_below(summary.x, held_element(i));
    return summary;
}

vec2 merged(vec2 a, vec2 b) {
    float top = max(a.x, b.x);
    return vec2(top, a.y * exp_below(top, a.x) + b.y * exp_below(top, b.x));
}

#ifdef SUBGROUPS
vec2 subgroup_merged(vec2 mine) {
    float top = subgroupMax(mine.x);
    return vec2(top, subgroupAdd(mine.y * exp_below(top, mine.x)));
}
#endif

// Only a row with a NaN or +inf has a sum that is not finite. SwiftShader's exp(NaN) is inf, which would scale it by 0.
vec2 scale_of(vec2 summary) {
    return vec2(summary.x, floatBitsToUint(summary.y) < 0x7f800000u ? 1.0 / summary.y : uintBitsToFloat(0x7fc00000u));
}

// No row is out of range, since the largest element is taken off first.
void mend(uint row, uint piece, vec2 summary) {}

// A long row's results are subnormal as halves, which packHalf2x16 may flush. Adding 0.5 counts them in steps of 2^-24.
uint packed_halves(vec2 shares) {
    uvec2 steps = floatBitsToUint(shares + 0.5) & 0xffffu;
    uint packed = packHalf2x16(shares);
    uvec2 halves = mix(uvec2(packed & 0xffffu, packed >> 16u), steps, lessThan(shares, vec2(1.0 / 16384.0)));
    return halves.x | halves.y << 16u;
}

uvec4 rescaled(uvec4 vector, uint place, vec2 scale) {
    uvec4 result;
    [[unroll]] for (uint word = 0u; word < 4u; ++word) {
        float first = exp_below(scale.x, element(vector, word * PER_WORD)) * scale.y;
#ifdef ELEMENT_f16
        result[word] = packed_halves(vec2(first, exp_below(scale.x, element(vector, 2u * word + 1u)) * scale.y));
#else
        result[word] = floatBitsToUint(first);
#endif
    }
    return result;
}
