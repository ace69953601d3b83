// One pass of the radix sort. A workgroup ranks a tile's keys among those with the same digit, groups them by digit in
// shared memory, and writes each group out in one unbroken run. With VALUES, a value follows each key.
// Needs subgroup arithmetic and ballot if SUBGROUPS is defined, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#ifdef SUBGROUPS
#include "subgroup_reduce.glsl"
#endif
#include "digits.glsl"

// The tile is cut into slabs, each ranked by a team of invocations against one of SLOTS sets of counters.
layout(constant_id = 2) const uint SLOTS = 8u;
// Shared memory limits how many workgroups run at once, so the tile passes through it in several rounds.
layout(constant_id = 3) const uint ROUNDS = 2u;
// The stage is the shared array. It holds the ranking's counters first, and then one round of keys at a time.
layout(constant_id = 4) const uint STAGE_WORDS = 2048u;
// Unless it is 0, a workgroup brings the keys of the tile this far on into the cache.
layout(constant_id = 5) const uint AHEAD = 0u;
layout(push_constant) uniform Pass { uint n, pass, spins, stall_every; };
// For each pass and digit, where its keys start in the result.
layout(binding = 2) readonly buffer Starts { uint starts[]; };
layout(binding = 3) writeonly buffer SortedKeys { uint sorted_keys[]; };
#ifdef VALUES
layout(binding = 4) readonly buffer Values { uint values[]; };
layout(binding = 5) writeonly buffer SortedValues { uint sorted_values[]; };
#endif

const uint ROUND_KEYS = KEYS / ROUNDS, WINDOW = TILE / ROUNDS;
const uint DIGITS_EACH = (DIGITS - 1u) / gl_WorkGroupSize.x + 1u;

shared uint stage[STAGE_WORDS];
// For each digit, what to add to a key's place in the stage to get its place in the result.
shared uint moves[DIGITS];
shared uint staged;

// This invocation holds every `stride`-th key of the tile from its `first`.
uint first, stride, slot;
// A key's rank among its slot's keys with the same digit, and later its place in the stage.
uint places[KEYS];
// A float's digit takes several steps to find, so it is noted above the rank. NVIDIA's compiler would keep each in a
// register of its own, and leave room for half as many workgroups.
#ifdef ELEMENT_f32
const bool NOTES_DIGITS = true;
#else
const bool NOTES_DIGITS = false;
#endif

uint digit_of(uint word) { return (word_key(word) >> 8u * pass) % DIGITS; }
// The digits that this invocation looks after. The last may lie past the end.
uint nth_digit(uint i) { return i * gl_WorkGroupSize.x + gl_LocalInvocationIndex; }

void note_rank(uint i, uint digit, uint rank) { places[i] = NOTES_DIGITS ? rank + (digit << 16u) : rank; }

void rank_to_place(uint i) {
    uint digit = NOTES_DIGITS ? places[i] >> 16u : digit_of(held[i]);
    places[i] = (NOTES_DIGITS ? places[i] & 0xffffu : places[i]) + stage[slot * DIGITS + digit];
}

void clear_stage(uint words) {
    uint self = gl_LocalInvocationIndex;
    [[unroll]] for (uint base = 0u; base < words; base += gl_WorkGroupSize.x) {
        if (words % gl_WorkGroupSize.x == 0u || base + self < words) stage[base + self] = 0u;
    }
    if (self == 0u) staged = 0u;
}

#include "lookback.glsl"
#ifdef SUBGROUPS
#include "rank_by_ballot.glsl"
#else
#include "rank_in_shared.glsl"
#endif

// Turns each slot's count of a digit into the place where its keys start, and returns the first. The groups may lie in
// any order.
uint place_digit(uint tile, uint nth) {
    uint digit = nth_digit(nth), counts[SLOTS], total = 0u;
    [[unroll]] for (uint i = 0u; i < SLOTS; ++i) {
        counts[i] = 0u;
        if (digit < DIGITS) counts[i] = stage[i * DIGITS + digit];
        total += counts[i];
    }
    publish_own(tile, nth, total);
    uint start = reserve_stage(total), next = start;
    [[unroll]] for (uint i = 0u; i < SLOTS; ++i) {
        if (digit < DIGITS) stage[i * DIGITS + digit] = next;
        next += counts[i];
    }
    return start;
}

void stage_round(uint round) {
    barrier();
    [[unroll]] for (uint i = 0u; i < KEYS; ++i) {
        uint place = places[i] - round * WINDOW;
        if (ROUNDS == 1u || place < WINDOW) stage[place] = held[i];
    }
}

// Prefetches a tile by loading a word from every 64 bytes. The words are not used until the end, so nothing waits for
// them.
uint touched[(KEYS + 15u) / 16u];

void touch_keys(uint tile) {
    [[unroll]] for (uint i = 0u; i < touched.length(); ++i) {
        uint place = min(16u * (i * gl_WorkGroupSize.x + gl_LocalInvocationIndex), TILE - 1u);
        touched[i] = keys[min(tile * TILE + place, n - 1u)];
    }
}

// Never stores, since there are only four passes. The compiler cannot know that, and so keeps the loads.
void use_touched() {
    uint bits = 0u;
    [[unroll]] for (uint i = 0u; i < touched.length(); ++i) bits |= touched[i] & pass / PASSES;
    if (bits != 0u) sorted_keys[0] = 0u;
}

void main() {
    uint self = gl_LocalInvocationIndex, tile = claim_tile();
    if (tile >= tile_count(n)) return;
    // The moves that this tile would need if it were the first.
    uint first_moves[DIGITS_EACH];
    [[unroll]] for (uint i = 0u; i < DIGITS_EACH; ++i) first_moves[i] = starts[pass * DIGITS + nth_digit(i) % DIGITS];
    hold_and_rank(tile);
    [[unroll]] for (uint i = 0u; i < DIGITS_EACH; ++i) first_moves[i] -= place_digit(tile, i);
    barrier();
    [[unroll]] for (uint i = 0u; i < KEYS; ++i) rank_to_place(i);

    if (AHEAD > 0u) touch_keys(tile + AHEAD);
    uint targets[KEYS];
    [[unroll]] for (uint round = 0u; round < ROUNDS; ++round) {
        stage_round(round);
#ifdef VALUES
        if (round == ROUNDS - 1u) {
            [[unroll]] for (uint i = 0u; i < KEYS; ++i) held[i] = values[min(tile * TILE + first + i * stride, n - 1u)];
        }
#endif
        // As late as can be, so that the earlier tiles have had time to publish.
        if (round == 0u) look_back(tile, first_moves);
        else barrier();
        [[unroll]] for (uint i = 0u; i < ROUND_KEYS; ++i) {
            uint place = i * gl_WorkGroupSize.x + self, word = stage[place];
            uint target = targets[round * ROUND_KEYS + i] = moves[digit_of(word)] + round * WINDOW + place;
            if (target < n) sorted_keys[target] = word;
        }
    }
#ifdef VALUES
    [[unroll]] for (uint round = 0u; round < ROUNDS; ++round) {
        stage_round(round);
        barrier();
        [[unroll]] for (uint i = 0u; i < ROUND_KEYS; ++i) {
            uint target = targets[round * ROUND_KEYS + i], word = stage[i * gl_WorkGroupSize.x + self];
            if (target < n) sorted_values[target] = word;
        }
    }
#endif
    if (AHEAD > 0u) use_touched();
}
