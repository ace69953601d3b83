// Reads a row as 16-byte vectors, LOADS of them in flight per invocation.
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 1) const uint LOADS = 4u;
// Whether a row is a whole number of vectors.
layout(constant_id = 3) const bool ALIGNED = false;
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };

#ifdef ELEMENT_f16
const uint PER_VECTOR = 8u;

void append_vector(inout Argmax best, uvec4 vector, uint index) {
    // A half's key needs only the top of a word. The bottom holds the half's place in the vector, inverted so that the
    // first of equal keys wins.
    uint top = 0u;
    [[unroll]] for (uint word = 0u; word < 4u; ++word) {
        uvec2 keys = (argmax_keys_f16(vector[word]) & 0xffff0000u) | (uvec2(7u, 6u) - 2u * word);
        top = max(top, max(keys.x, keys.y));
    }
    uint key = top >= 0xffff0000u ? 0xffffffffu : top & 0xffff0000u;
    argmax_append(best, key, index + 7u - (top & 7u));
}
#else
const uint PER_VECTOR = 4u;

void append_vector(inout Argmax best, uvec4 vector, uint index) {
    [[unroll]] for (uint word = 0u; word < 4u; ++word) argmax_append(best, word_key(vector[word]), index + word);
}
#endif

// Returns the best element that one invocation finds in a row, when `groups` groups of `width` invocations stride over
// it.
Argmax share_best(uint row, uint member, uint width, uint group, uint groups) {
    uint start = row * n;
    uint head = ALIGNED ? 0u : min(n, (0u - start) % PER_VECTOR);
    uint first = (start + head) / PER_VECTOR;
    uint count = (n - head) / PER_VECTOR, body = PER_VECTOR * count;
    uint tile = width * LOADS;

    // A row need not start or end on a vector, so its ends are read element by element. The load of the first such
    // element starts here, so that it overlaps the loop. An invocation that has none reads the row's last element,
    // which is harmless.
    uint end = group * width + member, end_index = min(end + body * uint(end >= head), n - 1u);
    uint end_word = ALIGNED ? 0u : word_with(start + end_index);

    Argmax best = ARGMAX_START;
    [[dont_unroll]] for (uint base = group * tile + member; base < count; base += groups * tile) {
        // Past the end the last vector is read again, which spares a branch per load.
        uvec4 loaded[LOADS];
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            loaded[load] = vectors[first + min(base + load * width, count - 1u)];
        }
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            append_vector(best, loaded[load], head + PER_VECTOR * min(base + load * width, count - 1u));
        }
    }
    if (ALIGNED) return best;
    // The ends are shorter than two vectors, so only a narrow group has more of them.
    [[dont_unroll]] for (uint i = end + groups * width; width < 2u * PER_VECTOR && i < n - body; i += groups * width) {
        uint index = i < head ? i : i + body;
        best = argmax_merge(best, Argmax(element_key(start + index), index));
    }
    return argmax_merge(best, Argmax(key_in(end_word, start + end_index), end_index));
}
