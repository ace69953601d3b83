// A block of the matrix as it is loaded, and its parts.
struct Block {
    uvec4 first, middle, last;
};

Block load_block(uint index) {
    return Block(matrix[index], BITS == 8u ? matrix[index + 1u] : uvec4(0u), matrix[index + WORDS / 4u]);
}

bool is_finite(float value) { return (floatBitsToUint(value) & 0x7f800000u) != 0x7f800000u; }

float scale_of(Block block, uint offset) {
    uvec2 nearer = offset < 8u ? block.first.xy : block.first.zw;
    return unpackHalf2x16((offset % 8u < 4u ? nearer.x : nearer.y) >> 8u * (offset % 4u)).x;
}

uint fields_of(Block block, uint offset, uint word) {
    uint from_first = (4u * word > offset ? 0xffffu : 0u) | (4u * word + 2u > offset ? 0xffff0000u : 0u);
    uint joined = (block.first[word % 4u] & from_first) | (block.last[word % 4u] & ~from_first);
    return word < 4u ? joined : block.middle[word % 4u];
}
