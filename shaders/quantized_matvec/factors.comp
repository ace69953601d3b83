// Rewrites a vector as the factors that blocks.comp holds in registers, for each block of the matrix's first rows.
// An invocation takes four. With DOT they become whole numbers of three bytes, in units that leave the block's largest
// 22 bits. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(push_constant) uniform Shape { uint rows, blocks; };
layout(binding = 0) readonly buffer Vector { vec4 vector[]; };
layout(binding = 1) writeonly buffer Factors { uint factors[]; };

#include "layout.glsl"

float factor_of(uint block, uint field) {
    uint element = element_at(field, block * BLOCK_BYTES % 16u);
    return vector[block % blocks * 8u + element / 4u][element % 4u];
}

void store(uint block, uint word, uint value) { factors[4u * factors_at(block, word / 4u) + word % 4u] = value; }

#ifdef DOT
ivec4 whole(vec4 values, float inverse) {
    // Beside 1.5 × 2^23 a float is rounded to a whole number, which is far cheaper than a conversion.
    precise vec4 beside = fma(values, vec4(inverse), vec4(12582912.0));
    return floatBitsToInt(beside) - 0x4b400000;
}

// Eight words each of low, middle and high bytes, then the unit, and what makes up for q4_0's added 8.
void store_four(uint block, uint four) {
    vec4 own, quads[8];
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        own[i] = factor_of(block, BITS == 4u ? four / 2u * 8u + 2u * i + four % 2u : 4u * four + i);
    }
    uvec4 sizes = uvec4(0u);
    [[unroll]] for (uint i = 0u; i < 8u; ++i) {
        quads[i] = vector[block % blocks * 8u + i];
        sizes = max(sizes, floatBitsToUint(quads[i]) & 0x7fffffffu);
    }
    uint largest = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
    // Bounded, so that the unit and its inverse are both normal.
    uint exponent = max(largest >> 23u, 22u) - 21u;
    float inverse = uintBitsToFloat((254u - exponent) << 23u);
    uvec4 numbers = uvec4(whole(own, inverse));
    [[unroll]] for (uint byte = 0u; byte < 3u; ++byte) {
        uvec4 placed = (numbers >> 8u * byte & 0xffu) << uvec4(0u, 8u, 16u, 24u);
        store(block, 8u * byte + four, placed.x | placed.y | placed.z | placed.w);
    }
    ivec4 sums = ivec4(0);
    [[unroll]] for (uint i = 0u; i < 8u; ++i) sums += whole(quads[i], inverse);
    int correction = BITS == 4u ? -8 * (sums.x + sums.y + sums.z + sums.w) : 0;
    uint unit = largest >= 0x7f800000u ? 0x7fc00000u : exponent << 23u;
    store(block, 24u + four, four == 0u ? unit : uint(correction));
}
#else
void store_four(uint block, uint four) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        store(block, 4u * four + i, floatBitsToUint(factor_of(block, 4u * four + i) / float(1u << field_shift(i))));
    }
}
#endif

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint self = group * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (self / 8u < rows * blocks) store_four(self / 8u, self % 8u);
}
