// Rewrites a vector as the factors that blocks.comp holds in registers, for each block of the matrix's first rows.
// An invocation takes four. With DOT they become whole numbers of three bytes, in units that leave the block's largest
// 23 bits. Needs no feature.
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
// The most that a block's weights can measure as a vector, over the 2^-18 in whose steps by_dots.glsl counts its doubt.
const float DOUBT = sqrt(32.0) * float(1u << (BITS - 1u + 18u));

ivec4 whole(vec4 scaled) { return clamp(ivec4(roundEven(scaled)), -0x7fffff, 0x7fffff); }

// Eight words each of low, middle and high bytes. Then the unit, what makes up for q4_0's added 8, and the rounding.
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
    uint exponent = max(largest >> 23u, 23u) - 22u;
    float unit = uintBitsToFloat(exponent << 23u), inverse = uintBitsToFloat((254u - exponent) << 23u);
    bool is_finite = largest < 0x7f800000u;
    uvec4 numbers = uvec4(whole(is_finite ? own * inverse : vec4(0.0)));
    [[unroll]] for (uint byte = 0u; byte < 3u; ++byte) {
        uvec4 placed = (numbers >> 8u * byte & 0xffu) << uvec4(0u, 8u, 16u, 24u);
        store(block, 8u * byte + four, placed.x | placed.y | placed.z | placed.w);
    }
    ivec4 sums = ivec4(0);
    precise vec4 squares = vec4(0.0), vanished = vec4(0.0);
    [[unroll]] for (uint i = 0u; i < 8u; ++i) {
        vec4 scaled = is_finite ? quads[i] * inverse : vec4(0.0);
        ivec4 rounded = whole(scaled);
        sums += rounded;
        vec4 lost = scaled - vec4(rounded);
        squares += lost * lost;
        // In the unit of a far larger element, the square of this one may underflow.
        vanished += mix(vec4(0.0), abs(quads[i]), lessThan(abs(scaled), vec4(1e-9)));
    }
    uint correction = BITS == 4u ? uint(sums.x + sums.y + sums.z + sums.w) * -8u : 0u;
    precise float rounding = DOUBT * sqrt(dot(squares, vec4(1.0))) * unit + DOUBT * dot(vanished, vec4(1.0));
    uint rest = four == 1u ? correction : is_finite ? floatBitsToUint(four == 0u ? unit : rounding) : 0x7fc00000u;
    store(block, 24u + four, rest);
}
#else
void store_four(uint block, uint four) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) store(block, 4u * four + i, floatBitsToUint(factor_of(block, 4u * four + i)));
}
#endif

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint self = group * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (self / 8u < rows * blocks) store_four(self / 8u, self % 8u);
}
