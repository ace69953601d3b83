// The packed form of a cooperative matrix: each invocation's share of the elements as 16-byte vectors, with the same
// vector of all LANES side by side. Matrices of one slice of k follow each other, and then comes the next slice.
// Which elements make a share is the driver's business, so only a shader of the same subgroup size can read it back.
layout(constant_id = 11) const uint LANES = 32u;
// The host's bound on a share. Drivers that give several invocations the same elements come close to it.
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
Elements to_elements(uint word) { return unpack8(int(word)); }
#endif
