// What the argmax variants share: `rows` rows of `n` elements, read as keys, and one index per row.
// ELEMENT_f32, ELEMENT_f16, ELEMENT_i32 or ELEMENT_u32 picks the type. Halves are read from words, with no f16 feature.
#include "word_key.glsl"

layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 1) writeonly buffer Indices { uint indices[]; };
layout(push_constant) uniform Shape { uint n; uint rows; };

// There may be more rows than a dispatch has workgroups in y.
uint workgroup_row() { return gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y; }

#ifdef ELEMENT_f16
uint word_with(uint element) { return words[element >> 1u]; }
uint key_in(uint word, uint element) { return argmax_keys_f16(word >> 16u * (element & 1u)).x; }
#else
uint word_with(uint element) { return words[element]; }
uint key_in(uint word, uint element) { return word_key(word); }
#endif
uint element_key(uint element) { return key_in(word_with(element), element); }

// The best of this invocation's share of a row: every local_size-th element.
Argmax strided_best(uint row) {
    Argmax best = ARGMAX_START;
    for (uint i = gl_LocalInvocationIndex; i < n; i += gl_WorkGroupSize.x) {
        argmax_append(best, element_key(row * n + i), i);
    }
    return best;
}
