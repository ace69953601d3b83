// Sum, minimum and maximum over a workgroup: wg_sum, wg_min and wg_max, each for float, int and uint.
//
// Every invocation calls them, in uniform control flow, and all get the same bits back. Calls may follow each other
// with no barrier between. As in NumPy, integer sums wrap and one NaN makes the result NaN.
// A float sum is added in the same order on every run. Right for up to 2,048 invocations in up to 256 subgroups.
// Needs subgroup arithmetic and ballot, and 1.3 KiB of shared memory.
#ifndef UVK_WG_REDUCE_GLSL
#define UVK_WG_REDUCE_GLSL
#include "subgroup_reduce.glsl"

// Enough for 2,048 invocations, or for 1,024 in subgroups of 4.
shared uint wg_reduce_leaders[64];
shared uint wg_reduce_partials[256];
shared uint wg_reduce_subgroups;
shared uint wg_reduce_result;

const uint WG_REDUCE_UNNUMBERED = 0xffffffffu;
uint wg_reduce_subgroup = WG_REDUCE_UNNUMBERED;

// Counts the subgroups, and numbers them in the order of their first invocations. Drivers misreport gl_NumSubgroups,
// and lavapipe 22.3 repeats gl_SubgroupID in each row of a two-dimensional workgroup.
void wg_reduce_number_subgroups() {
    uint self = gl_LocalInvocationIndex;
    uint leader = subgroupMin(self);
    if (self == 0u) wg_reduce_subgroups = 0u;
    if (self % 32u == 0u) wg_reduce_leaders[self / 32u] = 0u;
    barrier();
    if (self == leader) {
        atomicOr(wg_reduce_leaders[self / 32u], 1u << (self % 32u));
        atomicAdd(wg_reduce_subgroups, 1u);
    }
    barrier();
    Lane lane = subgroup_lane();
    uint earlier = 0u;
    for (uint word = lane.index; 32u * word < leader; word += lane.count) {
        earlier += bitCount(wg_reduce_leaders[word] << (32u - min(leader - 32u * word, 32u)));
    }
    wg_reduce_subgroup = subgroupAdd(earlier);
}

// What the functions below share. `operation` is one of reduce_word.glsl's constants.
uint wg_reduce(uint operation, uint word) {
    if (wg_reduce_subgroup == WG_REDUCE_UNNUMBERED) wg_reduce_number_subgroups();
    uint partial = subgroup_reduce(operation, word);
    // Each shared word is written one barrier after its last read in the previous call.
    if (subgroupElect()) wg_reduce_partials[wg_reduce_subgroup] = partial;
    barrier();
    // One subgroup finishes for all, since a partial subgroup would round a float sum differently.
    if (wg_reduce_subgroup == 0u) {
        Lane lane = subgroup_lane();
        uint total = reduce_identity(operation);
        // Every lane takes the same number of trips, since a subgroup that diverges inside a branch need not
        // reconverge.
        for (uint first = 0u; first < wg_reduce_subgroups; first += lane.count) {
            uint i = first + lane.index, partial = wg_reduce_partials[min(i, wg_reduce_subgroups - 1u)];
            total = reduce_combine(operation, total, mix(reduce_identity(operation), partial, i < wg_reduce_subgroups));
        }
        total = subgroup_reduce(operation, total);
        if (subgroupElect()) wg_reduce_result = total;
    }
    barrier();
    return wg_reduce_result;
}

uint wg_sum(uint value) { return wg_reduce(REDUCE_SUM, value); }
uint wg_min(uint value) { return wg_reduce(REDUCE_MIN, value); }
uint wg_max(uint value) { return wg_reduce(REDUCE_MAX, value); }

int wg_sum(int value) { return int(wg_sum(uint(value))); }
int wg_min(int value) { return int_of_key(wg_min(key_of_int(value))); }
int wg_max(int value) { return int_of_key(wg_max(key_of_int(value))); }

float wg_sum(float value) { return uintBitsToFloat(wg_reduce(REDUCE_FLOAT_SUM, floatBitsToUint(value))); }

float wg_min(float value) {
    return uintBitsToFloat(float_bits_of_key(wg_min(key_of_float_bits(REDUCE_MIN, floatBitsToUint(value)))));
}

float wg_max(float value) {
    return uintBitsToFloat(float_bits_of_key(wg_max(key_of_float_bits(REDUCE_MAX, floatBitsToUint(value)))));
}

#endif
