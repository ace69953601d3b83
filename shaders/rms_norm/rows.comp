// weight * x / sqrt(mean(x^2) + eps) over each row. A summary is a sum of squares.
// The squares of f32 may be out of range, and then extremes.glsl does the row again.
// Needs subgroup ballot and shuffle if TEAMS is defined, arithmetic and ballot if SUBGROUPS is, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#define INPUTS 2
#include "scaled_rows.glsl"

layout(binding = 1) readonly buffer WeightVectors { uvec4 weight_vectors[]; };
layout(binding = 1) readonly buffer WeightWords { uint weight_words[]; };

float padding() { return 0.0; }
vec2 empty_summary() { return vec2(0.0); }
vec2 held_summary(Share share) { return vec2(held_total(share), 0.0); }
float with_term(float total, float value) { return fma(value, value, total); }
void take_as_own(vec2 summary) {}
vec2 merged(vec2 a, vec2 b) { return a + b; }
#if defined(SUBGROUPS) || defined(TEAMS)
vec2 subgroup_merged(vec2 mine) { return vec2(crew_sum(mine.x), 0.0); }
#endif

// The weights of a share, packed as its own words are.
uint weights[WORDS];

// The weights of the word at this index of the input. Those of another row's elements are arbitrary.
uint weights_of(uint index) {
    uint low = weight_words[min(place_of(index, 0u), n - 1u) / PER_WORD];
    if (!SHARES_WORDS) return low;
    uint high = weight_words[min(place_of(index, 1u), n - 1u) / PER_WORD];
    return mix(low, low >> 16u | high << 16u, row_start % 2u != 0u);
}

void hold_weights(Share share) {
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uint place = place_of(4u * vector_index(share, load), 0u), first = place / PER_WORD;
        uvec4 vector;
        if (LOOSE == 0u) vector = weight_vectors[place / PER_VECTOR];
        else [[unroll]] for (uint word = 0u; word < 4u; ++word) vector[word] = weight_words[first + word];
        if (SHARES_WORDS) {
            uvec4 next = uvec4(vector.yzw, weight_words[(place + 7u) / 2u]);
            vector = mix(vector, vector >> 16u | next << 16u, bvec4(place % 2u != 0u));
        }
        [[unroll]] for (uint word = 0u; word < 4u; ++word) weights[4u * load + word] = vector[word];
    }
    [[unroll]] for (uint slot = 0u; slot < LOOSE; ++slot) weights[4u * LOADS + slot] = weights_of(loose_index(share, slot));
}

// Weights that are read beside the row save a wait, but many would take registers that other workgroups need.
bool weights_come_first() { return LOADS <= 4u && WIDTH <= 128u; }

void prefetch(Share share) {
    if (weights_come_first()) hold_weights(share);
}

// With no eps, a row of zeros has no norm. `inversesqrt(0)` is undefined, so the NaN is spelt out.
float inverse_root(float squares) { return mix(inversesqrt(squares), uintBitsToFloat(0x7fc00000u), squares == 0.0); }

vec2 scale_of(Share share, vec2 own, vec2 summary) {
    if (!weights_come_first()) hold_weights(share);
    float mean = summary.x / float(n) + eps;
#ifdef ELEMENT_f16
    return vec2(inverse_root(mean), 0.0);
#else
    // If the mean is zero or out of range, `mend` writes the row again.
    return vec2(inversesqrt(mean), 0.0);
#endif
}

float weighted(float value, float scale, float weight) {
    // The order matters: the product of any other two of these can overflow or underflow.
    precise float product = value * scale * weight;
    return product;
}

#ifdef ELEMENT_f16
uint rescaled(uint word, vec2 scale) {
    vec2 pair = unpackHalf2x16(weights[word]);
    return packHalf2x16(vec2(weighted(held[2u * word], scale.x, pair.x), weighted(held[2u * word + 1u], scale.x, pair.y)));
}

void mend(uint row, Share share, vec2 summary) {}
#else
uint rescaled(uint word, vec2 scale) { return floatBitsToUint(weighted(held[word], scale.x, uintBitsToFloat(weights[word]))); }

#include "extremes.glsl"
#endif
