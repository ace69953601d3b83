// A histogram of bytes. Each workgroup counts its share in shared memory, and adds its 256 counts to the result.
//
// The result is never cleared, since that would take a step of its own. Instead each workgroup reads the result and
// then takes a number from a counter (a ticket). The holder of ticket 0 has read the result before anyone added to it,
// so it subtracts what it read.
//
// A bin has COPIES counters side by side, and neighbouring invocations use different ones. With as many copies as
// shared memory has banks, no two lanes ever contend, whatever the data.
// With SUBGROUPS, a subgroup whose bytes are all the same adds them at once, which needs subgroup ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require
#include "barriers.glsl"
#ifdef SUBGROUPS
#include "subgroup_reduce.glsl"
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LOADS = 4u;
layout(constant_id = 2) const uint COPIES = 32u;
layout(push_constant) uniform Shape { uint n; };
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };
layout(binding = 1) coherent buffer Counts { uint counts[]; };
// Zero before and after a run.
layout(binding = 2) coherent buffer Tickets { uint tickets; };

const uint BINS = 256u, BINS_EACH = (BINS - 1u) / gl_WorkGroupSize.x + 1u;
shared uint counters[BINS * COPIES];
shared uint ticket;

void count(uint bin, uint times) { atomicAdd(counters[bin * COPIES + gl_LocalInvocationIndex % COPIES], times); }

void count_bytes(uvec4 vector) {
    [[unroll]] for (int i = 0; i < 16; ++i) count(bitfieldExtract(vector[i / 4], 8 * (i % 4), 8), 1u);
}

uvec4 load_vector(uint index) { return index < n / 16u ? vectors[index] : uvec4(0u); }

// The whole workgroup calls it.
void count_vector(uvec4 vector, bool present) {
#ifdef SUBGROUPS
    uint bin = subgroupBroadcastFirst(vector.x & 0xffu);
    bool differs = any(notEqual(vector, uvec4(bin * 0x01010101u)));
    bool is_run = subgroupBallot(differs || !present) == uvec4(0u);
    uint lanes = lanes_in_ballot(subgroupBallot(true));
    bool leads = subgroupElect();
    if (is_run && leads) count(bin, 16u * lanes);
    present = present && !is_run;
#endif
    if (present) count_bytes(vector);
}

void main() {
    uint self = gl_LocalInvocationIndex;
    uint whole = n / 16u, tile = gl_WorkGroupSize.x * LOADS, step = gl_NumWorkGroups.x * tile;
    // Each vector is loaded one whole tile before it is counted, which hides the load's latency.
    uvec4 loaded[LOADS];
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        loaded[load] = load_vector(gl_WorkGroupID.x * tile + load * gl_WorkGroupSize.x + self);
    }
    bool is_alone = gl_NumWorkGroups.x == 1u;
    uint found[BINS_EACH];
    [[unroll]] for (uint i = 0u; i < BINS_EACH; ++i) {
        uint bin = i * gl_WorkGroupSize.x + self;
        if (bin < BINS && !is_alone) found[i] = atomicLoad(counts[bin], gl_ScopeDevice, 0, 0);
    }
    for (uint i = self; i < BINS * COPIES; i += gl_WorkGroupSize.x) counters[i] = 0u;
    workgroup_barrier();
    uint taken = 0u;
    if (self == 0u && !is_alone) {
        taken = atomicAdd(tickets, 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
    }

    [[dont_unroll]] for (uint base = gl_WorkGroupID.x * tile; base < whole; base += step) {
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            uint index = base + load * gl_WorkGroupSize.x + self;
            uvec4 vector = loaded[load];
            loaded[load] = load_vector(index + step);
            count_vector(vector, index < whole);
        }
    }
    for (uint i = gl_GlobalInvocationID.x; i < n % 16u; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
        count(bitfieldExtract(words[4u * whole + i / 4u], 8 * int(i % 4u), 8), 1u);
    }
    if (self == 0u) {
        ticket = taken;
        if (taken == gl_NumWorkGroups.x - 1u) atomicStore(tickets, 0u, gl_ScopeDevice, 0, 0);
    }
    workgroup_barrier();

    [[unroll]] for (uint i = 0u; i < BINS_EACH; ++i) {
        uint bin = i * gl_WorkGroupSize.x + self;
        if (bin >= BINS) break;
        uint total = 0u;
        // Each bin starts at another copy, and so in another bank.
        [[unroll]] for (uint copy = 0u; copy < COPIES; ++copy) total += counters[bin * COPIES + (bin + copy) % COPIES];
        if (!is_alone) total -= ticket == 0u ? found[i] : 0u;
        if (is_alone) counts[bin] = total;
        else if (total != 0u) atomicAdd(counts[bin], total);
    }
}
