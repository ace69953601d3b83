// A block's layout, and that of its factors. QUANT_q4_0 or QUANT_q8_0 picks the format.
// A block of 18 or 34 bytes is loaded as the five grains, of 4 or 8 bytes, that it touches: wider loads would hold more
// registers. It starts `offset` bytes into the first. Its weights in the first and the last together fill one grain, so
// they come rotated. They are never rotated back: the factors are stored in the same order instead.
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

// Which of the block's 32 elements goes with a field of its words.
uint element_at(uint field, uint offset) {
    return (field * BITS / 8u - 2u - offset) % (4u * WORDS) + field % (8u / BITS) * 16u;
}

// A block's factors take eight vectors, interleaved with those of 31 others so that lanes read neighbouring ones.
uint factors_at(uint block, uint vector) { return (block / 32u * 8u + vector) * 32u + block % 32u; }
