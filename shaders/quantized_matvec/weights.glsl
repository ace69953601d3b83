// A block's layout. QUANT_q4_0 or QUANT_q8_0 picks the format.
// A block of 18 or 34 bytes starts `offset` bytes into a 16-byte vector, and is loaded as the two or three that it
// touches. Its weights in the first and the last together fill one vector, rotated. They are never rotated back:
// the factors are held in the same order instead.
#ifdef QUANT_q4_0
// Byte i holds weight i in its low four bits and weight i + 16 in its high four, each plus 8.
const uint BITS = 4u;
#else
// Signed bytes.
const uint BITS = 8u;
#endif
const uint WORDS = BITS, BLOCK_BYTES = 2u + 4u * WORDS, PER_WORD = 32u / BITS;

struct Block {
    uvec4 first, middle, last;
};

// The elements of the vector, one for each field of the block's words, in order.
float factors[32];

Block load_block(uint index) {
    return Block(matrix[index], BITS == 8u ? matrix[index + 1u] : uvec4(0u), matrix[index + WORDS / 4u]);
}

// Which two of the block's elements go with the i-th pair of bytes. In q4_0 the low fields come first, then the high.
uint pair_at(uint i, uint offset) { return (i - 1u - offset / 2u) % (2u * WORDS) + i / (2u * WORDS) * 8u; }

void set_factors(uint i, vec2 pair) {
    uint field = BITS == 4u ? i % 8u * 4u + i / 8u : 2u * i;
    factors[field] = pair.x;
    factors[field + 8u / BITS] = pair.y;
}

float scale_of(Block block, uint offset) {
    uvec2 nearer = offset < 8u ? block.first.xy : block.first.zw;
    return unpackHalf2x16((offset % 8u < 4u ? nearer.x : nearer.y) >> 8u * (offset % 4u)).x;
}

uint fields_of(Block block, uint offset, uint word) {
    uint from_first = (4u * word > offset ? 0xffffu : 0u) | (4u * word + 2u > offset ? 0xffff0000u : 0u);
    uint joined = (block.first[word % 4u] & from_first) | (block.last[word % 4u] & ~from_first);
    return word < 4u ? joined : block.middle[word % 4u];
}
