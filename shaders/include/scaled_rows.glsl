// The body of softmax and rms_norm, which summarise each row of f32 or f16 and then rescale its elements. A row is cut
// into `tiles` tiles, and shared among `parts` workgroups. One of three passes is defined:
// - PASS_whole does everything in one dispatch. Each workgroup summarises all the row's tiles, and writes every
//   parts-th. The tile that it writes first stays in registers, so a row of one tile is read once. With TEAMS, a team
//   (team.glsl) takes the place of a workgroup.
// - PASS_summarise is the first of two dispatches. Each workgroup leaves a summary of its own tiles.
// - PASS_finish is the second. It merges those summaries, and writes the tiles.
// The including shader defines INPUTS, the number of its input bindings, and the functions declared below.
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"
#if defined(TEAMS)
#include "team.glsl"
#elif defined(SUBGROUPS)
#include "subgroup_reduce.glsl"
#endif

layout(local_size_x_id = 0) in;
// Whether a row is one tile. This removes the loops over tiles, whose code a small launch would spend time fetching.
layout(constant_id = 5) const bool ONE_TILE = true;
layout(push_constant) uniform Shape {
    uint n, rows, tiles, parts;
    // Only rms_norm uses these. The root is passed too, since it fits a float where a tiny eps does not.
    float eps, root_eps;
};
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };
layout(binding = 0) readonly buffer Words { uint words[]; };

#ifdef TEAMS
#define WIDTH TEAM
#else
#define WIDTH gl_WorkGroupSize.x
#endif
// A crew is the invocations that are sure to have the same summary. Different crews may round it differently.
#if defined(TEAMS)
#define crew_max team_max
#define crew_sum team_sum
#elif defined(SUBGROUPS)
#define crew_max subgroupMax
#define crew_sum subgroupAdd
#endif
#include "row_shares.glsl"

const uint HELD = WORDS * PER_WORD;
float held[HELD];

// An element that changes no summary, and the summary of none.
float padding();
vec2 empty_summary();
// Summarises the elements in `held`, and may change them. `held_total` calls `with_term` to add each to its total.
vec2 held_summary(Share share);
float with_term(float total, float value);
// Changes `held` as `held_summary` would if it had found this summary. That is less work once the row's summary is
// known.
void take_as_own(vec2 summary);
vec2 merged(vec2 a, vec2 b);
// Merges the summaries of a subgroup, or of those members of a team that shuffles can reach.
vec2 subgroup_merged(vec2 mine);
// Starts the loads that `rescaled` needs besides the row.
void prefetch(Share share);
// Returns the scale that `rescaled` applies to the held elements, given their own summary and the row's.
vec2 scale_of(Share share, vec2 own, vec2 summary);
uint rescaled(uint word, vec2 scale);
// Is called at the end of a pass. It may redo the pass's work, if the summary has overflowed or underflowed.
void mend(uint row, Share share, vec2 summary);

#ifndef TEAMS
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
#endif

void hold(Share share) {
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uvec4 vector = vectors[vector_index(share, load)];
        [[unroll]] for (uint i = 0u; i < PER_VECTOR; ++i) {
            held[load * PER_VECTOR + i] = element(vector[i / PER_WORD], i % PER_WORD);
        }
    }
    [[unroll]] for (uint slot = 0u; slot < LOOSE; ++slot) {
        uint index = loose_index(share, slot), word = words[min(index, (row_start + n - 1u) / PER_WORD)];
        [[unroll]] for (uint i = 0u; i < PER_WORD; ++i) {
            held[(4u * LOADS + slot) * PER_WORD + i] = mix(padding(), element(word, i), place_of(index, i) < n);
        }
    }
}

float held_total(Share share) {
    float total = 0.0;
    [[unroll]] for (uint i = LOADS * PER_VECTOR; i < HELD; ++i) total = with_term(total, held[i]);
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        float of_vector = 0.0;
        [[unroll]] for (uint i = 0u; i < PER_VECTOR; ++i) of_vector = with_term(of_vector, held[load * PER_VECTOR + i]);
        total += mix(0.0, of_vector, has_vector(share, load));
    }
    return total;
}

#ifdef PASS_summarise
layout(binding = INPUTS) writeonly buffer Summaries { vec2 summaries[]; };

void process(uint row, Share first) {
    vec2 mine = empty_summary();
    [[dont_unroll]] for (Share share = first; share.tile < tiles; share.tile += parts) {
        hold(share);
        mine = merged(mine, held_summary(share));
    }
    vec2 summary = workgroup_merged(mine);
    if (first.member == 0u) summaries[row * parts + first.tile] = summary;
    mend(row, first, summary);
}
#else
layout(binding = INPUTS) writeonly buffer ResultVectors { uvec4 result_vectors[]; };
layout(binding = INPUTS) buffer ResultWords { uint result_words[]; };

#ifdef TEAMS
bool writes() { return team.has_row; }
#else
bool writes() { return true; }
#endif

void store_loose(Share share, vec2 scale) {
    bool takes_over = false, hands_over = false;
    uint next_half = 0u;
#ifdef TEAMS
    // Rows 2i and 2i + 1 meet in the first word of the latter. Where a shuffle reaches, the team of row 2i writes the
    // whole word, which spares the atomics.
    if (SHARES_WORDS && share.tile == 0u) {
        uint lane = gl_SubgroupInvocationID, next = mix(lane, (lane | TEAM) - team.member, team.is_paired);
        next_half = subgroupShuffle(rescaled(4u * LOADS, scale), next) & 0xffff0000u;
        takes_over = team.is_paired && team.row + 1u < rows;
        hands_over = team.is_paired;
    }
#endif
    [[unroll]] for (uint slot = 0u; slot < LOOSE; ++slot) {
        uint index = loose_index(share, slot), word = rescaled(4u * LOADS + slot, scale);
        bool low = writes() && place_of(index, 0u) < n;
        bool high = SHARES_WORDS ? writes() && place_of(index, 1u) < n : low;
        if (low && (high || takes_over)) {
            result_words[index] = high ? word : word & 0xffffu | next_half;
        } else if (low || (high && !hands_over)) {
            uint mine = low ? 0xffffu : 0xffff0000u;
            atomicAnd(result_words[index], ~mine);
            atomicOr(result_words[index], word & mine);
        }
    }
}

void store(Share share, vec2 scale) {
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uvec4 vector;
        [[unroll]] for (uint word = 0u; word < 4u; ++word) vector[word] = rescaled(4u * load + word, scale);
        if (writes() && has_vector(share, load)) result_vectors[first_vector + vector_number(share, load)] = vector;
    }
    if (LOOSE > 0u) store_loose(share, scale);
}

#ifdef PASS_finish
layout(binding = INPUTS + 1) readonly buffer Summaries { vec2 summaries[]; };

void process(uint row, Share share) {
    prefetch(share);
    hold(share);
    vec2 mine = empty_summary();
    [[dont_unroll]] for (uint part = share.member; part < parts; part += WIDTH) {
        mine = merged(mine, summaries[row * parts + part]);
    }
    vec2 summary = workgroup_merged(mine);
    // Only now are the elements needed, so the merging hides the wait for them.
    take_as_own(summary);
    store(share, scale_of(share, summary, summary));
    mend(row, share, summary);
}
#else
void process(uint row, Share first) {
#ifdef TEAMS
    uint reach = team.reach;
#else
    const uint reach = WIDTH;
#endif
    prefetch(first);
    // Both loops count down, so that this invocation's own share is the last to be held.
    vec2 own, mine = empty_summary();
    uint later = ONE_TILE ? 1u : tiles;
    [[dont_unroll]] do {
        uint tile = first.tile + --later, other = WIDTH;
        tile -= ONE_TILE || tile < tiles ? 0u : tiles;
        [[dont_unroll]] do {
            other -= reach;
            Share share = Share(tile, first.member ^ other);
            hold(share);
            own = held_summary(share);
            mine = merged(mine, own);
        } while (other != 0u);
    } while (!ONE_TILE && later != 0u);
#ifdef TEAMS
    vec2 summary = subgroup_merged(mine);
#else
    vec2 summary = workgroup_merged(ONE_TILE ? own : mine);
#endif
    store(first, scale_of(first, own, summary));
    [[dont_unroll]] for (uint tile = first.tile + parts; !ONE_TILE && tile < tiles; tile += parts) {
        Share share = Share(tile, first.member);
        prefetch(share);
        hold(share);
        take_as_own(summary);
        store(share, scale_of(share, summary, summary));
    }
    mend(row, first, summary);
}
#endif
#endif

void main() {
#ifdef TEAMS
    join_team(rows);
    uint row = team.row;
    Share share = Share(0u, team.member);
#else
#ifdef PASS_finish
    uint groups = tiles;
#else
    uint groups = ONE_TILE ? 1u : parts;
#endif
    uint group = workgroup_number();
    if (group >= rows * groups) return;
#ifdef PASS_finish
    // What the first pass read last is the likeliest to be in the cache still.
    group = rows * groups - 1u - group;
#endif
    uint row = group / groups;
    Share share = Share(group % groups, gl_LocalInvocationIndex);
#endif
    locate(row);
    process(row, share);
}
