// Kernels that summarise each row of f32 or f16 and then rescale its elements: softmax and rms_norm.
// A tile is LOADS 16-byte vectors per invocation. With PASS_whole a row is one tile, which stays in registers between
// the two steps. A longer row takes PASS_summarise, in which `parts` workgroups each leave a summary, then PASS_finish.
// The including shader defines INPUTS, the number of its input bindings, and the functions declared below.
#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#include "subgroup_reduce.glsl"
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LOADS = 4u;
// Whether a row is a whole number of vectors.
layout(constant_id = 2) const bool ALIGNED = true;
layout(push_constant) uniform Shape {
    uint n, rows, tiles, parts;
    // rms_norm's. Unlike eps itself, its root has the range of the elements.
    float eps, root_eps;
};
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };

#ifdef ELEMENT_f16
const uint PER_WORD = 2u;
float element(uvec4 vector, uint i) { return unpackHalf2x16(vector[i / 2u])[i % 2u]; }
#else
const uint PER_WORD = 1u;
float element(uvec4 vector, uint i) { return uintBitsToFloat(vector[i]); }
#endif
const uint PER_VECTOR = 4u * PER_WORD;
const uint HELD = LOADS * PER_VECTOR;

uvec4 held[LOADS];
// Places count elements from the start of the row's first vector, which may hold `lead` of the row before.
uint first_vector, lead;

// A word of elements that change no summary, and the summary of none.
uint padding();
vec2 empty_summary();
vec2 held_summary();
vec2 merged(vec2 a, vec2 b);
vec2 subgroup_merged(vec2 mine);
vec2 scale_of(vec2 summary);
uvec4 rescaled(uvec4 vector, uint place, vec2 scale);
// Ends a pass: it may do the pass's work again, for a summary that is out of range.
void mend(uint row, uint piece, vec2 summary);

float held_element(uint i) { return element(held[i / PER_VECTOR], i % PER_VECTOR); }
bool in_row(uint place) { return place - lead < n; }
bool is_whole(uint place) { return in_row(place) && (ALIGNED || in_row(place + PER_VECTOR - 1u)); }
uint place_of(uint tile, uint load) { return ((tile * LOADS + load) * gl_WorkGroupSize.x + gl_LocalInvocationIndex) * PER_VECTOR; }

// The bits of the word at this place that belong to the row.
uint row_bits(uint place) {
    return (in_row(place) ? 0xffffu : 0u) | (in_row(place + PER_WORD - 1u) ? 0xffff0000u : 0u);
}

shared vec2 shared_summaries[gl_WorkGroupSize.x];

// Every invocation calls it. A second call needs a barrier before it.
vec2 workgroup_merged(vec2 mine) {
    uint self = gl_LocalInvocationIndex;
    shared_summaries[self] = mine;
    barrier();
#ifdef SUBGROUPS
    // Every subgroup merges them all for itself, which takes no second barrier.
    Lane lane = subgroup_lane();
    vec2 total = shared_summaries[lane.index];
    for (uint i = lane.index + lane.count; i < gl_WorkGroupSize.x; i += lane.count) total = merged(total, shared_summaries[i]);
    return subgroup_merged(total);
#else
    for (uint count = gl_WorkGroupSize.x; count > 1u; count = (count + 1u) / 2u) {
        if (self < count / 2u) shared_summaries[self] = mine = merged(mine, shared_summaries[self + (count + 1u) / 2u]);
        barrier();
    }
    return shared_summaries[0];
#endif
}

void hold(uint tile) {
    // Past the end the last vector is read again, which spares a branch per load.
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        held[load] = vectors[first_vector + min(place_of(tile, load), lead + n - 1u) / PER_VECTOR];
    }
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        [[unroll]] for (uint word = 0u; word < 4u; ++word) {
            uint place = place_of(tile, load);
            uint kept = ALIGNED ? (place < n ? ~0u : 0u) : row_bits(place + word * PER_WORD);
            held[load][word] = (held[load][word] & kept) | (padding() & ~kept);
        }
    }
}

#ifdef PASS_summarise
layout(binding = INPUTS) writeonly buffer Summaries { vec2 summaries[]; };

void process(uint row, uint part) {
    vec2 mine = empty_summary();
    [[dont_unroll]] for (uint tile = part; tile < tiles; tile += parts) {
        hold(tile);
        mine = merged(mine, held_summary());
    }
    vec2 summary = workgroup_merged(mine);
    if (gl_LocalInvocationIndex == 0u) summaries[row * parts + part] = summary;
    mend(row, part, summary);
}

uint groups_per_row() { return parts; }
#else
layout(binding = INPUTS) writeonly buffer ResultVectors { uvec4 result_vectors[]; };
layout(binding = INPUTS) buffer ResultWords { uint result_words[]; };
#ifdef PASS_finish
layout(binding = INPUTS + 1) readonly buffer Summaries { vec2 summaries[]; };
#endif

void store_edge(uint place, uvec4 vector) {
    [[unroll]] for (uint word = 0u; word < 4u; ++word) {
        uint index = 4u * first_vector + place / PER_WORD + word, mine = row_bits(place + word * PER_WORD);
        if (mine == ~0u) {
            result_words[index] = vector[word];
        } else if (mine != 0u) {
            // The other half of the word is another row's.
            atomicAnd(result_words[index], ~mine);
            atomicOr(result_words[index], vector[word] & mine);
        }
    }
}

void store(uint place, uvec4 vector) {
    if (is_whole(place)) result_vectors[first_vector + place / PER_VECTOR] = vector;
    else if (!ALIGNED) store_edge(place, vector);
}

void process(uint row, uint tile) {
    hold(tile);
#ifdef PASS_whole
    vec2 mine = held_summary();
#else
    vec2 mine = empty_summary();
    for (uint part = gl_LocalInvocationIndex; part < parts; part += gl_WorkGroupSize.x) {
        mine = merged(mine, summaries[row * parts + part]);
    }
#endif
    vec2 summary = workgroup_merged(mine), scale = scale_of(summary);
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) held[load] = rescaled(held[load], place_of(tile, load), scale);
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) store(place_of(tile, load), held[load]);
    mend(row, tile, summary);
}

uint groups_per_row() { return tiles; }
#endif

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
#ifdef PASS_whole
    uint row = group, piece = 0u;
#else
    uint row = group / groups_per_row(), piece = group % groups_per_row();
#endif
    if (row >= rows) return;
    first_vector = row * n / PER_VECTOR;
    lead = ALIGNED ? 0u : row * n % PER_VECTOR;
    process(row, piece);
}
