// The product of a block with `factors`, three four-byte dot products for each four weights. The factors become whole
// numbers of three bytes, in units that leave the block's largest 22 bits.

// For each four weights that one word can hold as bytes: the low, middle and high bytes of their factors.
uvec3 factor_bytes[8];
float unit;
// What makes up for the 8 that is added to each weight of q4_0.
int correction;

void prepare_factors() {
    uint largest = 0u;
    [[unroll]] for (uint i = 0u; i < 32u; ++i) largest = max(largest, floatBitsToUint(factors[i]) & 0x7fffffffu);
    // Bounded, so that the unit and its inverse are both normal.
    uint exponent = max(largest >> 23u, 22u) - 21u;
    float inverse = uintBitsToFloat((254u - exponent) << 23u);
    unit = uintBitsToFloat(largest >= 0x7f800000u ? 0x7fc00000u : exponent << 23u);
    correction = 0;
    [[unroll]] for (uint four = 0u; four < 8u; ++four) {
        factor_bytes[four] = uvec3(0u);
        [[unroll]] for (uint i = 0u; i < 4u; ++i) {
            float factor = factors[BITS == 4u ? four / 2u * 8u + 2u * i + four % 2u : 4u * four + i];
            // Beside 1.5 × 2^23 a float is rounded to a whole number, which is far cheaper than a conversion.
            precise float beside = fma(factor, inverse, 12582912.0);
            int whole = floatBitsToInt(beside) - 0x4b400000;
            if (BITS == 4u) correction -= 8 * whole;
            factor_bytes[four] = bitfieldInsert(factor_bytes[four], uvec3(whole) >> uvec3(0u, 8u, 16u), 8 * int(i), 8);
        }
    }
}

float block_product(Block block, uint offset) {
    ivec3 sums = ivec3(correction, 0, 0);
    [[unroll]] for (uint four = 0u; four < 8u; ++four) {
        uint fields = fields_of(block, offset, four * BITS / 8u);
        int weights = int(BITS == 4u ? fields >> four % 2u * 4u & 0x0f0f0f0fu : fields);
        uvec3 bytes = factor_bytes[four];
        sums.x += dotPacked4x8EXT(weights, bytes.x);
        sums.y += dotPacked4x8EXT(weights, bytes.y);
        sums.z += dotPacked4x8EXT(weights, int(bytes.z));
    }
    // Only q4_0's whole sum fits a word.
    int lower = sums.x + 256 * sums.y;
    float total = BITS == 4u ? float(lower + 65536 * sums.z) : fma(65536.0, float(sums.z), float(lower));
    return scale_of(block, offset) * (unit * total);
}
