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

// A block of the vector for each member of a team, padded so that neighbours read from different banks.
const uint STAGED_PITCH = 33u;
shared float staged[FUSED ? TEAM * STAGED_PITCH : 1u];

// Fills `held` straight from the vector, for the blocks from `first` on. Every invocation calls it.
void hold_elements(uint first, uint offset) {
    if (first != 0u) barrier();
    [[unroll]] for (uint base = 0u; base < 8u * TEAM; base += SIZE) {
        uint four = min(base + gl_LocalInvocationIndex, 8u * TEAM - 1u);
        vec4 elements = vector[min(8u * first + four, 8u * blocks - 1u)];
        [[unroll]] for (uint i = 0u; i < 4u; ++i) {
            if (8u % TEAMS == 0u || base + gl_LocalInvocationIndex == four) {
                staged[four / 8u * STAGED_PITCH + four % 8u * 4u + i] = elements[i];
            }
        }
    }
    barrier();
    // This is outside the loop, since inside it SwiftShader takes minutes to compile the shader.
    uint start = place_in_team() * STAGED_PITCH;
    [[unroll]] for (uint i = 0u; i < 32u; ++i) held[i / 4u][i % 4u] = staged[start + element_at(i, offset)];
}

// An invocation past the end of a row has its last block again.
bool is_left_out;
void leave_out_if(bool is_spare) { is_left_out = is_spare; }

Sum block_product(Block block, uint offset) {
    vec2 totals = vec2(0.0);
    [[unroll]] for (uint word = 0u; word < WORDS; ++word) {
        uint fields = fields_of(block, offset, word);
        [[unroll]] for (uint i = 0u; i < PER_WORD; ++i) {
            uint shift = i * BITS % 16u, mask = ((1u << BITS) - 1u) << shift;
            // Placed in the mantissa of the float 2^(23 - shift), the field is added to it. That is far cheaper than a
            // conversion.
            uint power = two_to_23 - (shift << 23u);
            float biased = uintBitsToFloat((fields >> (i * BITS & 16u) & mask) ^ (power | FLIP << shift));
            precise float weight = biased - float((8388608u >> shift) + (1u << (BITS - 1u)));
            totals[i % 2u] = fma(weight, held[(word * PER_WORD + i) / 4u][i % 4u], totals[i % 2u]);
        }
    }
    return mix(scale_of(block, offset) * (totals.x + totals.y), 0.0, is_left_out);
}
