// The indices of the k largest elements of each row, by a team of lanes with no shared memory and no barrier.
// Each member holds HELD entries, and a bitonic network sorts them in blocks of KEPT, the power of two that covers k.
// Two sorted blocks are then merged into the larger KEPT of both, until one is left. A row that does not fit is taken
// in rounds, each of which refills the places that have lost. Needs subgroup ballot and shuffle.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "team.glsl"
#include "order.glsl"

layout(constant_id = 1) const uint HELD_BITS = 3u;
layout(constant_id = 3) const uint KEPT = 1u;
layout(constant_id = 4) const bool ONE_ROUND = true;
layout(push_constant) uniform Shape { uint n, rows, k; };
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 1) writeonly buffer Indices { uint indices[]; };

const uint HELD = 1u << HELD_BITS;
// A block lies in the first SLOTS slots of LANES neighbouring members.
const uint SLOTS = KEPT < HELD ? KEPT : HELD, LANES = KEPT / SLOTS;

uvec2 entries[HELD];

uvec2 pick(bool first, uvec2 a, uvec2 b) { return mix(b, a, bvec2(first)); }

// Outside the row it is zero, which comes after every element.
uvec2 entry_at(uint index) {
    uint element = team.row * n + min(index, n - 1u);
#ifdef ELEMENT_f16
    uint key = argmax_keys_f16(words[element / 2u] >> 16u * (element % 2u)).x;
#else
    uint key = word_key(words[element]);
#endif
    return pick(index < n, uvec2(key, ~index), uvec2(0u));
}

// Orders the pairs of slots that differ by `mask`, whose top bit is `top`.
// In each run of 2 * top slots, only the first `live` pairs are ordered.
void order_slots(uint top, uint mask, uint live) {
    [[unroll]] for (uint slot = 0u; slot < HELD; ++slot) {
        if (slot % (2u * top) >= live) continue;
        uvec2 a = entries[slot], b = entries[slot ^ mask];
        bool stays = precedes(a, b);
        entries[slot] = pick(stays, a, b);
        entries[slot ^ mask] = pick(stays, b, a);
    }
}

// Sorts each run of `span` slots that rises and then falls.
void finish_slots(uint span) {
    [[unroll]] for (uint bit = 1u; bit <= HELD_BITS; ++bit) {
        uint distance = HELD >> bit;
        if (distance < span) order_slots(distance, distance, distance);
    }
}

void sort_slots() {
    [[unroll]] for (uint bit = 0u; bit < HELD_BITS; ++bit) {
        uint top = 1u << bit, span = min(top, KEPT);
        order_slots(top, top | (span - 1u), span);
        finish_slots(span);
    }
}

// Does what order_slots does, between members whose numbers differ by `mask`. The partner's slot is `slot ^ flip`.
void order_members(uint top, uint mask, uint flip) {
    uvec2 others[HELD];
    [[unroll]] for (uint slot = 0u; slot < SLOTS; ++slot) others[slot] = subgroupShuffleXor(entries[slot ^ flip], mask);
    bool is_later = (team.member & top) != 0u;
    [[unroll]] for (uint slot = 0u; slot < SLOTS; ++slot) {
        entries[slot] = pick(precedes(entries[slot], others[slot]) != is_later, entries[slot], others[slot]);
    }
}

// Merges the sorted blocks of each `from` members until each `to` members have one.
void merge_members(uint from, uint to) {
    for (uint top = from; top < to; top *= 2u) {
        uint span = min(top, LANES);
        order_members(top, top | (span - 1u), SLOTS - 1u);
        for (uint distance = span / 2u; distance > 0u; distance /= 2u) order_members(distance, distance, 0u);
        finish_slots(SLOTS);
    }
}

void sort_as_team() {
    // In each round, this many members merge their entries into one block.
    const uint crew = ONE_ROUND || KEPT < HELD ? 1u : 2u * LANES;
    [[unroll]] for (uint slot = 0u; slot < HELD; ++slot) entries[slot] = entry_at(slot * TEAM + team.member);
    [[dont_unroll]] for (uint taken = HELD * TEAM;;) {
        sort_slots();
        merge_members(1u, crew);
        if (ONE_ROUND || taken >= n) break;
        if (KEPT < HELD) {
            [[unroll]] for (uint slot = KEPT; slot < HELD; ++slot) {
                entries[slot] = entry_at(taken + (slot - KEPT) * TEAM + team.member);
            }
            taken += (HELD - KEPT) * TEAM;
        } else {
            uint place = team.member / crew * LANES + team.member % LANES;
            [[unroll]] for (uint slot = 0u; slot < HELD; ++slot) {
                entries[slot] = pick((team.member & LANES) == 0u, entries[slot], entry_at(taken + slot * TEAM / 2u + place));
            }
            taken += HELD * TEAM / 2u;
        }
    }
    merge_members(crew, TEAM);
    [[unroll]] for (uint slot = 0u; slot < SLOTS; ++slot) {
        uint rank = team.member * HELD + slot;
        if (team.has_row && rank < k) indices[team.row * k + rank] = ~entries[slot].y;
    }
}

// The fallback for a team whose members cannot all reach each other by shuffles. Each member ranks its own elements,
// and gives up on one once k others precede it. It searches outwards from each element, so that few searches are long,
// however the row is ordered.
void rank_alone() {
    [[dont_unroll]] for (uint index = team.member; team.has_row && index < n; index += TEAM) {
        uvec2 mine = entry_at(index);
        uint rank = 0u;
        [[dont_unroll]] for (uint distance = 1u; distance < n && rank < k; ++distance) {
            rank += uint(precedes(entry_at(index - distance), mine)) + uint(precedes(entry_at(index + distance), mine));
        }
        if (rank < k) indices[team.row * k + rank] = index;
    }
}

void main() {
    join_team(rows);
    [[dont_flatten]] if (team.reach == TEAM) sort_as_team();
    else rank_alone();
}
