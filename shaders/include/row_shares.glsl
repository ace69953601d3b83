// How the WIDTH members of a team or a workgroup share a row of `n` f32 or f16 that may start anywhere.
// The 16-byte vectors that lie wholly in the row need no mask. The words before and after them are called loose, and
// are read one by one. A share is one member's part of one tile of the row: LOADS vectors and LOOSE loose words. If
// LOADS is 0, all words are loose.
layout(constant_id = 1) const uint LOADS = 4u;
layout(constant_id = 3) const uint LOOSE = 0u;
// Whether two rows of halves can meet inside a word.
layout(constant_id = 4) const bool SHARES_WORDS = false;

#ifdef ELEMENT_f16
const uint PER_WORD = 2u;
float element(uint word, uint i) { return unpackHalf2x16(word)[i]; }
#else
const uint PER_WORD = 1u;
float element(uint word, uint i) { return uintBitsToFloat(word); }
#endif
const uint PER_VECTOR = 4u * PER_WORD;
// A share is this many words, of which the vectors' come first.
const uint WORDS = 4u * LOADS + LOOSE;

uint row_start, first_word, first_vector, vector_count;

void locate(uint row) {
    row_start = row * n;
    first_word = row_start / PER_WORD;
    first_vector = (row_start + PER_VECTOR - 1u) / PER_VECTOR;
    vector_count = LOADS == 0u ? 0u : (row_start + n) / PER_VECTOR - first_vector;
}

struct Share {
    uint tile, member;
};

uint vector_number(Share share, uint load) { return (share.tile * LOADS + load) * WIDTH + share.member; }
bool has_vector(Share share, uint load) { return vector_number(share, load) < vector_count; }
// Past the end this is the last vector again, which spares a branch per load.
uint vector_index(Share share, uint load) { return first_vector + min(vector_number(share, load), vector_count - 1u); }

uint loose_index(Share share, uint slot) {
    uint index = first_word + (share.tile * LOOSE + slot) * WIDTH + share.member;
    return index + 4u * vector_count * uint(index >= 4u * first_vector);
}

// Where an element of a word lies in the row: n or more if it is another row's.
uint place_of(uint word_index, uint i) { return word_index * PER_WORD + i - row_start; }
