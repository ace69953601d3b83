// The layout of a block of the matrix, and of its factors. QUANT_q4_0 or QUANT_q8_0 picks the format.
// A grain is the unit of a load: 4 bytes for q4_0, and 8 for q8_0. Wider loads would hold more registers. A block of 18
// or 34 bytes is loaded as the five grains that it touches, and starts `offset` bytes into the first. Its weights in
// the first and the last grain together fill one grain, so the weights arrive rotated. They are never rotated back: the
// factors (the vector's elements) are stored in the same order instead.
#ifdef QUANT_q4_0
// Byte i holds weight i in its low four bits and weight i + 16 in its high four, each plus 8.
const uint BITS = 4u;
#define Grain uint
#else
// Signed bytes.
const uint BITS = 8u;
#define Grain uvec2
#endif
const uint WORDS = BITS, BLOCK_BYTES = 2u + 4u * WORDS, PER_WORD = 32u / BITS;
const uint GRAIN_WORDS = WORDS / 4u, GRAIN = 4u * GRAIN_WORDS;

// Which of the block's 32 elements goes with a field of its words. A field is the 4 or 8 bits of one weight.
uint element_at(uint field, uint offset) {
    return (field * BITS / 8u - 2u - offset) % (4u * WORDS) + field % (8u / BITS) * 16u;
}

// A block's factors take eight vectors, interleaved with those of 31 others so that lanes read neighbouring ones.
uint factors_at(uint block, uint vector) { return (block / 32u * 8u + vector) * 32u + block % 32u; }
