// Rewrites the vector as the factors that blocks.comp holds in registers, in the order that each block of the matrix's
// first rows needs. An invocation takes four factors. With DOT they become whole numbers of three bytes, scaled so that
// the largest of a block has 23 bits. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"

layout(local_size_x = 64) in;
layout(push_constant) uniform Shape { uint rows, blocks; };
layout(binding = 0) readonly buffer Vector { float vector[]; };
layout(binding = 1) writeonly buffer Factors { uint factors[]; };

#include "layout.glsl"

float factor_of(uint block, uint field) {
    return vector[block % blocks * 32u + element_at(field, block * BLOCK_BYTES % GRAIN)];
}

void store(uint block, uint word, uint value) { factors[4u * factors_at(block, word / 4u) + word % 4u] = value; }

#ifdef DOT
// The greatest Euclidean norm of a block's weights, times the 2^18 by which by_dots.glsl scales its doubt.
const float DOUBT = sqrt(32.0) * float(1u << (BITS - 1u + 18u));

// What each invocation has found in its four factors.
shared uint largest_of[64];
shared int sum_of[64];
shared vec2 losses_of[64];

// A block's factors are eight words each of low, middle and high bytes. Three words follow: the factors' unit, the
// correction for the 8 that q4_0 adds to each weight, and the bound on rounding.
void store_four(uint block, uint four) {
    uint self = gl_LocalInvocationIndex, first = self - four, largest = 0u;
    vec4 own;
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        own[i] = factor_of(block, BITS == 4u ? four / 2u * 8u + 2u * i + four % 2u : 4u * four + i);
        largest = max(largest, floatBitsToUint(own[i]) & 0x7fffffffu);
    }
    largest_of[self] = largest;
    barrier();
    [[unroll]] for (uint i = 0u; i < 8u; ++i) largest = max(largest, largest_of[first + i]);
    // Bounded, so that the unit and its inverse are both normal.
    uint exponent = max(largest >> 23u, 23u) - 22u;
    float unit = uintBitsToFloat(exponent << 23u), inverse = uintBitsToFloat((254u - exponent) << 23u);
    bool is_finite = largest < 0x7f800000u;
    precise vec4 scaled = is_finite ? own * inverse : vec4(0.0);
    ivec4 numbers = clamp(ivec4(roundEven(scaled)), -0x7fffff, 0x7fffff);
    [[unroll]] for (uint byte = 0u; byte < 3u; ++byte) {
        uvec4 placed = (uvec4(numbers) >> 8u * byte & 0xffu) << uvec4(0u, 8u, 16u, 24u);
        store(block, 8u * byte + four, placed.x | placed.y | placed.z | placed.w);
    }
    precise vec4 lost = scaled - vec4(numbers);
    // In the unit of a far larger element, the square of this one may underflow.
    vec4 vanished = mix(vec4(0.0), abs(own), lessThan(abs(scaled), vec4(1e-9)));
    sum_of[self] = numbers.x + numbers.y + numbers.z + numbers.w;
    losses_of[self] = vec2(dot(lost, lost), dot(vanished, vec4(1.0)));
    barrier();
    int sum = 0;
    precise vec2 losses = vec2(0.0);
    [[unroll]] for (uint i = 0u; i < 8u; ++i) {
        sum += sum_of[first + i];
        losses += losses_of[first + i];
    }
    uint correction = BITS == 4u ? uint(sum) * -8u : 0u;
    precise float rounding = DOUBT * sqrt(losses.x) * unit + DOUBT * losses.y;
    uint rest = four == 1u ? correction : is_finite ? floatBitsToUint(four == 0u ? unit : rounding) : 0x7fc00000u;
    store(block, 24u + four, rest);
}
#else
void store_four(uint block, uint four) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        store(block, 4u * four + i, floatBitsToUint(factor_of(block, 4u * four + i)));
    }
}
#endif

void main() {
    uint group = workgroup_number(), self = gl_LocalInvocationIndex;
    // The buffer has room for the spare blocks of the last workgroup.
    if (8u * group < rows * blocks) store_four(8u * group + self / 8u, self % 8u);
}
