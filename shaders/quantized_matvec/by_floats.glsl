// The product of a block with its factors, a multiply-add for each weight.

// With its top bit flipped, a signed byte is its weight plus 128.
const uint FLIP = BITS == 8u ? 0x80u : 0u;

// One for each field of the block's words, in order.
vec4 held[8];

void hold_factors(uint block) {
    [[unroll]] for (uint i = 0u; i < 8u; ++i) held[i] = uintBitsToFloat(factors[factors_at(block, i)]);
}

float block_product(Block block, uint offset) {
    vec2 totals = vec2(0.0);
    [[unroll]] for (uint word = 0u; word < WORDS; ++word) {
        uint fields = fields_of(block, offset, word);
        [[unroll]] for (uint i = 0u; i < PER_WORD; ++i) {
            uint shift = field_shift(i), mask = ((1u << BITS) - 1u) << shift;
            // A field in the low bits of 2^23 adds itself to it, which is far cheaper than a conversion.
            float biased = uintBitsToFloat((fields >> (i * BITS & 16u) & mask) ^ (two_to_23 | FLIP << shift));
            precise float weight = biased - (8388608.0 + float(1u << (BITS - 1u + shift)));
            totals[i % 2u] = fma(weight, held[(word * PER_WORD + i) / 4u][i % 4u], totals[i % 2u]);
        }
    }
    return scale_of(block, offset) * (totals.x + totals.y);
}
