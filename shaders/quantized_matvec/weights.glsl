// A block of the matrix as it is loaded, and its parts.
struct Block {
    uint words[WORDS + GRAIN_WORDS];
};

Block load_block(uint grain) {
    Block block;
    [[unroll]] for (uint i = 0u; i < 5u; ++i) {
        uvec2 words = uvec2(matrix[grain + i]);
        [[unroll]] for (uint j = 0u; j < GRAIN_WORDS; ++j) block.words[i * GRAIN_WORDS + j] = words[j];
    }
    return block;
}

bool is_finite(float value) { return (floatBitsToUint(value) & 0x7f800000u) != 0x7f800000u; }

float scale_of(Block block, uint offset) {
    return unpackHalf2x16((offset < 4u ? block.words[0] : block.words[GRAIN_WORDS - 1u]) >> 8u * (offset % 4u)).x;
}

uint fields_of(Block block, uint offset, uint word) {
    uint from_first = (4u * word > offset ? 0xffffu : 0u) | (4u * word + 2u > offset ? 0xffff0000u : 0u);
    uint joined = (block.words[word] & from_first) | (block.words[WORDS + word % GRAIN_WORDS] & ~from_first);
    return word < GRAIN_WORDS ? joined : block.words[word];
}
