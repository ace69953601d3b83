// Sorts a short array in one dispatch: a key's place is the number of keys that belong before it. That takes n^2
// comparisons, but they spread over the whole GPU, and no workgroup needs to hear from another.
// A workgroup places `owned` vectors of four keys, and a team of its invocations shares the comparisons of each.
// With VALUES, a value follows each key. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "word_key.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LOADS = 4u;
layout(push_constant) uniform Shape { uint n, owned; };
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };
layout(binding = 1) writeonly buffer SortedKeys { uint sorted_keys[]; };
#ifdef VALUES
layout(binding = 2) readonly buffer Values { uint values[]; };
layout(binding = 3) writeonly buffer SortedValues { uint sorted_values[]; };
#endif

const uint SIZE = gl_WorkGroupSize.x, MOST_OWNED = 32u;
shared uint places[4u * MOST_OWNED];

// Past the end, the last word is read again.
uvec4 four_at(uint vector) {
    uvec4 at = min(4u * vector + uvec4(0u, 1u, 2u, 3u), n - 1u);
    return uvec4(words[at.x], words[at.y], words[at.z], words[at.w]);
}

// Of two equal keys, the earlier one comes first.
bool precedes(uint key, uint index, uint other, uint other_index) {
    return key < other || (key == other && index < other_index);
}

void main() {
    uint self = gl_LocalInvocationIndex, team = SIZE / owned, member = self / owned, whole = n / 4u;
    uint vector = gl_WorkGroupID.x * owned + self % owned;
    uvec4 own_words = four_at(vector), last = word_keys(four_at(whole));
#ifdef VALUES
    uvec4 at = min(4u * vector + uvec4(0u, 1u, 2u, 3u), n - 1u);
    uvec4 own_values = uvec4(values[at.x], values[at.y], values[at.z], values[at.w]);
#endif
    for (uint i = self; i < 4u * owned; i += SIZE) places[i] = 0u;
    barrier();

    uvec4 own = word_keys(own_words), before = uvec4(0u);
    [[dont_unroll]] for (uint first = member < team ? member : whole; first < whole; first += LOADS * team) {
        uvec4 loaded[LOADS];
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            loaded[load] = vectors[min(first + load * team, whole - 1u)];
        }
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            uvec4 others = word_keys(loaded[load]);
            if (first + load * team < min(vector, whole)) {
                [[unroll]] for (uint i = 0u; i < 4u; ++i) before += uvec4(lessThanEqual(uvec4(others[i]), own));
            } else if (first + load * team < whole) {
                [[unroll]] for (uint i = 0u; i < 4u; ++i) before += uvec4(lessThan(uvec4(others[i]), own));
            }
        }
    }
    [[unroll]] for (uint i = 0u; i < 4u; ++i) atomicAdd(places[i * owned + self % owned], before[i]);
    barrier();

    if (member != 0u) return;
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        // The loop has left out ties within this vector, and the keys after the last whole one.
        uint index = 4u * vector + i, place = places[i * owned + self];
        [[unroll]] for (uint j = 0u; j < 3u; ++j) {
            place += uint(vector < whole && j < i && own[j] == own[i]);
            place += uint(j < n % 4u && precedes(last[j], 4u * whole + j, own[i], index));
        }
        if (index >= n) break;
        sorted_keys[place] = own_words[i];
#ifdef VALUES
        sorted_values[place] = own_values[i];
#endif
    }
}
