// The product of a block with its factors, a multiply-add for each weight.

#define Sum float
const uint SUM_WORDS = 1u;
float value_of(Sum sum) { return sum; }
// A block's sum can overflow before its scale brings it back.
bool is_sure(Sum sum) { return is_finite(sum); }

// With its top bit flipped, a signed byte is its weight plus 128.
const uint FLIP = BITS == 8u ? 0x80u : 0u;

// One for each field of the block's words, in order.
vec4 held[8];

void hold_factors(uint block) {
    [[unroll]] for (uint i = 0u; i < 8u; ++i) held[i] = uintBitsToFloat(factors[factors_at(block, i)]);
}

Sum block_product(Block block, uint offset) {
    vec2 totals = vec2(0.0);
    [[unroll]] for (uint word = 0u; word < WORDS; ++word) {
        uint fields = fields_of(block, offset, word);
        [[unroll]] for (uint i = 0u; i < PER_WORD; ++i) {
            uint shift = i * BITS % 16u, mask = ((1u << BITS) - 1u) << shift;
            // A field this far up in the bits of 2^(23 - shift) adds itself to it, far more cheaply than a conversion.
            uint power = two_to_23 - (shift << 23u);
            float biased = uintBitsToFloat((fields >> (i * BITS & 16u) & mask) ^ (power | FLIP << shift));
            precise float weight = biased - float((8388608u >> shift) + (1u << (BITS - 1u)));
            totals[i % 2u] = fma(weight, held[(word * PER_WORD + i) / 4u][i % 4u], totals[i % 2u]);
        }
    }
    return scale_of(block, offset) * (totals.x + totals.y);
}
