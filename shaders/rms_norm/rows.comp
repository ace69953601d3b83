// weight * x / sqrt(mean(x^2) + eps) over each row. A summary is a sum of squares.
// The squares of f32 may be out of range, and then extremes.glsl does the row again.
// Needs subgroup arithmetic and ballot if SUBGROUPS is defined, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#define INPUTS 2
#include "scaled_rows.glsl"

layout(binding = 1) readonly buffer WeightVectors { uvec4 weight_vectors[]; };
layout(binding = 1) readonly buffer WeightWords { uint weight_words[]; };

uint padding() { return 0u; }
vec2 empty_summary() { return vec2(0.0); }

vec2 held_summary() {
    float squares = 0.0;
    [[unroll]] for (uint i = 0u; i < HELD; ++i) squares = fma(held_element(i), held_element(i), squares);
    return vec2(squares, 0.0);
}

vec2 merged(vec2 a, vec2 b) { return a + b; }
#ifdef SUBGROUPS
vec2 subgroup_merged(vec2 mine) { return vec2(subgroupAdd(mine.x), 0.0); }
#endif
vec2 scale_of(vec2 summary) { return vec2(inversesqrt(summary.x / float(n) + eps), 0.0); }

float weight_at(uint place) {
    uint index = min(place - lead, n - 1u);
    return element(uvec4(weight_words[index / PER_WORD]), index % PER_WORD);
}

uvec4 rescaled(uvec4 vector, uint place, vec2 scale) {
    uvec4 weights = ALIGNED ? weight_vectors[min(place, n - 1u) / PER_VECTOR] : uvec4(0u);
    float values[PER_VECTOR];
    [[unroll]] for (uint i = 0u; i < PER_VECTOR; ++i) {
        // In this order: the product of any other two of them can leave the range.
        precise float value = element(vector, i) * scale.x * (ALIGNED ? element(weights, i) : weight_at(place + i));
        values[i] = value;
    }
    uvec4 result;
    [[unroll]] for (uint word = 0u; word < 4u; ++word) {
#ifdef ELEMENT_f16
        result[word] = packHalf2x16(vec2(values[2u * word], values[2u * word + 1u]));
#else
        result[word] = floatBitsToUint(values[word]);
#endif
    }
    return result;
}

#ifdef ELEMENT_f16
void mend(uint row, uint piece, vec2 summary) {}
#else
#include "extremes.glsl"
#endif
