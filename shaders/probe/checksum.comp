// Sums up an output where it lies, then poisons it for the next run. Each dispatch adds to the next pair of sums, so
// that many runs are checked in one submission. A change to any one word changes the first sum. Needs no feature.
#version 450

layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Checked { uint words[]; };
layout(binding = 1) buffer Sums { uint tickets; uint sums[]; };
layout(push_constant) uniform Work { uint count; uint last_mask; uint poisons[8]; };

// Set in `tickets` by the host, to leave the output as it is.
const uint ONLY_LOOK = 0x80000000u;

shared uint ticket, poison, first_sum, second_sum;

void main() {
    if (gl_LocalInvocationIndex == 0u) {
        ticket = atomicAdd(tickets, 1u);
        uint next_run = (ticket & ~ONLY_LOOK) / gl_NumWorkGroups.x + 1u;
        for (uint place = 0u; place < 8u; ++place) {
            if (place == next_run % 8u) poison = poisons[place];
        }
        first_sum = 0u;
        second_sum = 0u;
    }
    barrier();
    bool poisoning = (ticket & ONLY_LOOK) == 0u;
    uint next = poison, first = 0u, second = 0u;
    for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
        uint mixed = ((words[i] & (i + 1u == count ? last_mask : ~0u)) ^ (i * 0x9E3779B1u)) * 0x85EBCA6Bu;
        mixed = (mixed ^ (mixed >> 15)) * 0xC2B2AE35u;
        first += mixed ^ (mixed >> 16);
        second += (mixed ^ (mixed >> 11)) * (2u * i + 0x27D4EB2Fu);
        if (poisoning) words[i] = next;
    }
    atomicAdd(first_sum, first);
    atomicAdd(second_sum, second);
    barrier();
    if (gl_LocalInvocationIndex == 0u) {
        uint run = (ticket & ~ONLY_LOOK) / gl_NumWorkGroups.x;
        atomicAdd(sums[2u * run], first_sum);
        atomicAdd(sums[2u * run + 1u], second_sum);
    }
}
