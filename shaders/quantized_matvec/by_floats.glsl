// The product of a block with `factors`, a multiply-add for each weight.

// With its top bit flipped, a signed byte is its weight plus 128.
const uint FLIP = BITS == 8u ? 0x80u : 0u;

// A field is not shifted down within its half of a word. Its factor is scaled down instead, once for all rows.
uint field_shift(uint field) { return field * BITS % 16u; }

void prepare_factors() {
    [[unroll]] for (uint field = 0u; field < 32u; ++field) factors[field] /= float(1u << field_shift(field));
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
            totals[i % 2u] = fma(weight, factors[word * PER_WORD + i], totals[i % 2u]);
        }
    }
    return scale_of(block, offset) * (totals.x + totals.y);
}
