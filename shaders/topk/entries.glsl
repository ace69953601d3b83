// Reads the entries of order.glsl from a stretch of the input, or of the winners that a row's workgroups have left.
#include "order.glsl"

layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };
layout(binding = 2) coherent buffer Winners { uvec2 winners[]; };
layout(binding = 3) coherent buffer Tickets { uint tickets[]; };

struct Stretch {
    bool of_winners;
    uint start, count;
    // Where the row begins in the input.
    uint row_start;
};

#ifdef ELEMENT_f16
const uint PER_VECTOR = 8u;
uvec4 prepared(uvec4 vector) { return vector; }
uint key_in(uvec4 vector, uint i) { return argmax_keys_f16(vector[i / 2u])[i % 2u]; }
#else
const uint PER_VECTOR = 4u;
uvec4 prepared(uvec4 vector) { return word_keys(vector); }
uint key_in(uvec4 vector, uint i) { return vector[i]; }
#endif

uint per_vector(Stretch stretch) { return stretch.of_winners ? 2u : PER_VECTOR; }
uint first_vector(Stretch stretch) { return stretch.start / per_vector(stretch); }
uint last_vector(Stretch stretch) { return (stretch.start + stretch.count - 1u) / per_vector(stretch); }

uvec4 load_vector(Stretch stretch, uint index) {
    if (!stretch.of_winners) return prepared(vectors[index]);
    // The winners beside the stretch are another row's, and may be changing.
    uvec2 places = clamp(2u * index + uvec2(0u, 1u), stretch.start, stretch.start + stretch.count - 1u);
    return uvec4(winners[places.x], winners[places.y]);
}

uvec2 entry_of(Stretch stretch, uvec4 vector, uint i, uint place) {
    if (stretch.of_winners) return i == 0u ? vector.xy : vector.zw;
    return uvec2(key_in(vector, i), ~(place - stretch.row_start));
}
