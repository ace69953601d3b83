// How a tile learns, for each digit, how many keys of earlier tiles have it. It publishes its own count, adds up those
// of the tiles before it until it meets a running sum, and publishes its running sum in turn.
// Vulkan does not promise that another workgroup makes progress, so after `spins` idle polls a workgroup stops waiting
// and counts the keys of the silent tile itself.
#include "workgroup_number.glsl"

// Whether tiles go out in the order that workgroups really start, and not by their numbers.
layout(constant_id = 6) const bool TICKETS = true;
// The tiles that an invocation polls at once.
const uint POLLS = 4u;

// A status is one word, a tag above a count, so no fence is needed. Zero means nothing yet. Each tile has two rows of
// them: a pass uses one, and clears the other for the next pass.
const uint OWN_COUNT = 1u << 30u, RUNNING_SUM = 2u << 30u;
layout(binding = 1) coherent buffer Board {
    uint tickets;
    uint padding[31];
    uint statuses[];
};

shared uint ticket;
// One more than the nearest tile that an invocation gave up waiting for, or zero.
shared uint silent;
shared uint recounted[DIGITS];

// For each digit of this invocation: its keys in this tile, those found so far in earlier ones, and the tiles left.
uint own[DIGITS_EACH], before[DIGITS_EACH], remaining[DIGITS_EACH];
uint idle_polls = 0u;

// The whole workgroup calls it.
uint claim_tile() {
    if (gl_LocalInvocationIndex == 0u) silent = 0u;
    if (!TICKETS) return workgroup_number();
    if (gl_LocalInvocationIndex == 0u) {
        uint drawn = ticket = atomicAdd(tickets, 1u);
        if (drawn == gl_NumWorkGroups.x * gl_NumWorkGroups.y - 1u) atomicExchange(tickets, 0u);
    }
    barrier();
    return ticket;
}

uint status_at(uint tile, uint pass_of, uint digit) { return (2u * tile + pass_of % 2u) * DIGITS + digit; }

void publish(uint tile, uint digit, uint status) {
    // The edge cases set stall_every, to imitate workgroups that never publish.
    if (stall_every != 0u && tile % stall_every == 0u) return;
    atomicStore(statuses[status_at(tile, pass, digit)], status, gl_ScopeDevice, 0, 0);
}

void publish_own(uint tile, uint i, uint count) {
    own[i] = count;
    if (nth_digit(i) >= DIGITS) return;
    publish(tile, nth_digit(i), OWN_COUNT | count);
    atomicStore(statuses[status_at(tile, pass + 1u, nth_digit(i))], 0u, gl_ScopeDevice, 0, 0);
}

// Goes back as far as the earlier tiles answer.
void gather(uint i) {
    [[dont_unroll]] while (remaining[i] > 0u) {
        uint seen[POLLS];
        [[unroll]] for (uint j = 0u; j < POLLS; ++j) {
            uint tile = remaining[i] - min(j + 1u, remaining[i]);
            seen[j] = atomicLoad(statuses[status_at(tile, pass, nth_digit(i))], gl_ScopeDevice, 0, 0);
        }
        bool counts = true;
        [[unroll]] for (uint j = 0u; j < POLLS; ++j) {
            counts = counts && seen[j] != 0u && remaining[i] > 0u;
            if (counts) {
                before[i] += seen[j] % OWN_COUNT;
                remaining[i] = seen[j] >= RUNNING_SUM ? 0u : remaining[i] - 1u;
            }
        }
        if (seen[0] == 0u && ++idle_polls > spins) break;
    }
}

// The whole workgroup calls it. One key at a time, since the registers are taken by this workgroup's own tile.
void recount(uint tile) {
    uint self = gl_LocalInvocationIndex;
    for (uint digit = self; digit < DIGITS; digit += gl_WorkGroupSize.x) recounted[digit] = 0u;
    barrier();
    if (self == 0u) silent = 0u;
    [[dont_unroll]] for (uint i = self; i < TILE; i += gl_WorkGroupSize.x) {
        atomicAdd(recounted[digit_of(keys[tile * TILE + i])], 1u);
    }
    barrier();
    [[unroll]] for (uint i = 0u; i < DIGITS_EACH; ++i) {
        if (remaining[i] == tile + 1u) {
            before[i] += recounted[nth_digit(i)];
            remaining[i] = tile;
        }
    }
}

// The whole workgroup calls it, after `publish_own`. It sets `moves`, and ends with a barrier.
void look_back(uint tile, uint first_moves[DIGITS_EACH]) {
    [[unroll]] for (uint i = 0u; i < DIGITS_EACH; ++i) {
        before[i] = 0u;
        remaining[i] = nth_digit(i) < DIGITS ? tile : 0u;
    }
    [[dont_unroll]] while (true) {
        [[unroll]] for (uint i = 0u; i < DIGITS_EACH; ++i) {
            gather(i);
            if (remaining[i] > 0u) {
                atomicMax(silent, remaining[i]);
            } else if (nth_digit(i) < DIGITS) {
                publish(tile, nth_digit(i), RUNNING_SUM | (before[i] + own[i]));
                moves[nth_digit(i)] = first_moves[i] + before[i];
            }
        }
        barrier();
        if (silent == 0u) return;
        recount(silent - 1u);
    }
}
