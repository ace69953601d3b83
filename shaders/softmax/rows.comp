// Softmax over each row. A summary is the largest element, and the sum of exp(element - largest).
// Needs subgroup ballot and shuffle if TEAMS is defined, arithmetic and ballot if SUBGROUPS is, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#define INPUTS 1
#include "scaled_rows.glsl"

// Stands for the largest of elements that are all -inf, whose difference from -inf would be NaN.
const float LOWEST = -3.402823466e38;

float padding() { return uintBitsToFloat(0xff800000u); }
vec2 empty_summary() { return vec2(LOWEST, 0.0); }

float exp_below(float top, float value) {
    precise float difference = value - top;
    return exp(difference);
}

// The powers stay in place of the elements, so that each takes one exp.
void take_as_own(vec2 summary) {
    [[unroll]] for (uint i = 0u; i < HELD; ++i) held[i] = exp_below(summary.x, held[i]);
}

vec2 held_summary(Share share) {
    float top = LOWEST;
    // Whichever operand `max` returns for a NaN, that element makes the sum NaN.
    [[unroll]] for (uint i = 0u; i < HELD; ++i) top = max(top, held[i]);  // check: allow undefined
    take_as_own(vec2(top, 0.0));
    return vec2(top, held_total(share));
}

float with_term(float total, float power) { return total + power; }

vec2 merged(vec2 a, vec2 b) {
    float top = max(a.x, b.x);
    return vec2(top, a.y * exp_below(top, a.x) + b.y * exp_below(top, b.x));
}

#if defined(SUBGROUPS) || defined(TEAMS)
vec2 subgroup_merged(vec2 mine) {
    float top = crew_max(mine.x);
    return vec2(top, crew_sum(mine.y * exp_below(top, mine.x)));
}
#endif

void prefetch(Share share) {}

// The factor, and whether the row has a softmax: one with a NaN, +inf or only -inf has no positive finite sum.
// SwiftShader's exp(NaN) is inf, which would scale the row by 0.
vec2 scale_of(Share share, vec2 own, vec2 summary) {
    bool is_defined = floatBitsToUint(summary.y) - 1u < 0x7f7fffffu;
    return vec2(mix(uintBitsToFloat(0x7fc00000u), exp_below(summary.x, own.x) / summary.y, is_defined), is_defined);
}

#ifdef ELEMENT_f16
// Small results are subnormal as halves, which packHalf2x16 may flush. So those are raised by the least normal half,
// and the others doubled. Either way the bits come out too large by 0x400.
uint rescaled(uint word, vec2 scale) {
    vec2 shares = vec2(held[2u * word], held[2u * word + 1u]) * scale.x;
    // A NaN stays one, whichever operand `max` returns.
    return packHalf2x16(shares + max(shares, 1.0 / 16384.0))  // check: allow undefined
        - (scale.y != 0.0 ? 0x04000400u : 0u);
}
#else
uint rescaled(uint word, vec2 scale) { return floatBitsToUint(held[word] * scale.x); }
#endif

// No row is out of range, since the largest element is taken off first.
void mend(uint row, Share share, vec2 summary) {}
