// The product of a block with its factors, three four-byte dot products for each four weights.

// For each four weights that one word can hold as bytes: the low, middle and high bytes of their factors.
uvec3 factor_bytes[8];
float unit;
int correction;

void hold_factors(uint block) {
    [[unroll]] for (uint i = 0u; i < 6u; ++i) {
        uvec4 words = factors[factors_at(block, i)];
        [[unroll]] for (uint j = 0u; j < 4u; ++j) factor_bytes[i % 2u * 4u + j][i / 2u] = words[j];
    }
    uvec2 rest = factors[factors_at(block, 6u)].xy;
    unit = uintBitsToFloat(rest.x);
    correction = int(rest.y);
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
