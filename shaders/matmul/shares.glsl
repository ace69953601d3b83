// The packed form of a cooperative matrix: each invocation's share of the elements as 16-byte vectors, with the same
// vector of all LANES side by side. A block's matrices follow each other in the order of use, slice by slice along k.
// Which elements make a share is the driver's business, so only a shader of the same subgroup size can read it back.
layout(constant_id = 11) const uint LANES = 32u;
// The host's upper bound on a share, in vectors. It allows for drivers that give several invocations the same elements.
layout(constant_id = 12) const uint MAX_VECTORS = 2u;

#define VECTORS_IN(matrix) ((uint(matrix.length()) + PER_VECTOR - 1u) / PER_VECTOR)
// The order of the words in a left matrix's vectors, which is its own inverse. Any order would be right, but NVIDIA's
// matrix units take f16 registers in this one, and another costs a copy of every word.
#define LEFT_ORDER xzyw

const uint PER_WORD = PER_VECTOR / 4u;
#ifdef ELEMENT_f16
#define Elements f16vec2
uint to_word(Elements elements) { return packFloat2x16(elements); }
Elements to_elements(uint word) { return unpackFloat2x16(word); }
#else
#define Elements i8vec4
uint to_word(Elements elements) { return uint(pack32(elements)); }
// unpack8 would do the same, but makes the product much slower on NVIDIA.
Elements to_elements(uint word) {
    return i8vec4(int8_t(word), int8_t(word >> 8), int8_t(word >> 16), int8_t(word >> 24));
}
#endif
