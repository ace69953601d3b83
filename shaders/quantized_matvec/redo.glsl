// The slow and plain way to a row's product: each weight as a float, times its element of the vector.
// It takes the rows that overflowed or met an infinity or a NaN, and those that by_dots.glsl rounded too coarsely.
shared uint doubted[TILE * TEAMS], doubted_count;

layout(binding = 1) readonly buffer MatrixWords { uint matrix_words[]; };

uint two_bytes_at(uint byte) { return matrix_words[byte / 4u] >> 8u * (byte % 4u) & 0xffffu; }

// Elements 4 * four to 4 * four + 3 of a row.
vec4 weights_at(uint row, uint four) {
    uint block = (row * blocks + four / 8u) * BLOCK_BYTES, byte = block + 2u + four % WORDS * 4u;
    uint fields = two_bytes_at(byte) | two_bytes_at(byte + 2u) << 16u;
    ivec4 numbers = BITS == 4u ? ivec4(uvec4(fields >> (four & 4u)) >> uvec4(0u, 8u, 16u, 24u) & 15u) - 8
                               : ivec4(fields) << ivec4(24, 16, 8, 0) >> 24;
    precise vec4 weights = unpackHalf2x16(two_bytes_at(block)).x * vec4(numbers);
    return weights;
}

// Every invocation calls it, once all have finished with the parts of the rows.
void redo_doubted() {
    uint self = gl_LocalInvocationIndex, count = doubted_count;
    [[dont_unroll]] for (uint first = 0u; first * TEAMS < count; first += LOADS) {
        Sum sums[LOADS];
        [[unroll]] for (uint i = 0u; i < LOADS; ++i) sums[i] = Sum(0.0);
        [[dont_unroll]] for (uint four = place_in_team(); four < 8u * blocks; four += TEAM) {
            vec4 elements = vector[four];
            [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
                uint nth = (first + i) * TEAMS + own_team();
                if (nth < count) sums[i] += dot(weights_at(doubted[nth], four), elements);
            }
        }
        add_to_rows(first, sums, true);
    }
    barrier();
    for (uint i = self; i < count; i += SIZE) products[doubted[i]] = value_of(row_sum(i));
}
