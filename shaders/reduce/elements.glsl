// What the reduce variants share: `n` elements of any 32-bit type, as the words that reduce_word.glsl combines.
#include "reduce_word.glsl"

const uint U32 = 0u, I32 = 1u, F32 = 2u;

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint OPERATION = REDUCE_SUM;
layout(constant_id = 2) const uint TYPE = U32;
layout(binding = 0) readonly buffer Elements { uint elements[]; };
layout(binding = 1) buffer Results { uint results[]; };
// Only the variants that poll read `stall_every`. Edge cases set it to imitate workgroups that never publish.
layout(push_constant) uniform Shape { uint n, stall_every; };

bool uses_keys() { return (OPERATION == REDUCE_MIN || OPERATION == REDUCE_MAX) && TYPE != U32; }

uint word_of(uint element) {
    if (!uses_keys()) return element;
    return TYPE == F32 ? key_of_float_bits(OPERATION, element) : key_of_int(int(element));
}

uint element_of(uint word) {
    if (!uses_keys()) return word;
    return TYPE == F32 ? float_bits_of_key(word) : uint(int_of_key(word));
}

uint identity() { return reduce_identity(OPERATION); }
uint combine(uint a, uint b) { return reduce_combine(OPERATION, a, b); }

// This invocation's share of the elements from `start` up to `end`: every local_size-th.
uint strided_share(uint start, uint end) {
    uint total = identity();
    for (uint i = start + gl_LocalInvocationIndex; i < end; i += gl_WorkGroupSize.x) {
        total = combine(total, word_of(elements[i]));
    }
    return total;
}
