// Takes two checksums of an output on the device, then overwrites it with poison: a pattern that shows up any word
// which the next run fails to write. Each dispatch adds to the next pair of sums, so that many runs are checked in one
// submission. A change to any one word changes the first sum. Needs no feature.
#version 450

layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Checked { uint words[]; };
layout(binding = 0) buffer CheckedVectors { uvec4 vectors[]; };
layout(binding = 1) buffer Sums { uint tickets; uint sums[]; };
layout(push_constant) uniform Work { uint count; uint last_mask; uint poisons[8]; };

// Set in `tickets` by the host, to leave the output as it is.
const uint ONLY_LOOK = 0x80000000u;

shared uint ticket, poison, first_sum, second_sum;

uvec4 first = uvec4(0u), second = uvec4(0u);

void add(uvec4 held, uvec4 places, uvec4 counted) {
    uvec4 mixed = (held ^ (places * 0x9E3779B1u)) * 0x85EBCA6Bu;
    mixed = ((mixed ^ (mixed >> 15)) * 0xC2B2AE35u) & counted;
    first += mixed ^ (mixed >> 16);
    second += (mixed ^ (mixed >> 11)) * (2u * places + 0x27D4EB2Fu);
}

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
    // Vectors, and an unbroken share for each workgroup: a software driver is several times as fast that way.
    uint next = poison, whole = (max(count, 1u) - 1u) / 4u;
    uint share = (whole / (gl_NumWorkGroups.x * gl_WorkGroupSize.x) + 1u) * gl_WorkGroupSize.x;
    uint start = gl_WorkGroupID.x * share, end = min(start + share, whole);
    for (uint i = start + gl_LocalInvocationIndex; i < end; i += gl_WorkGroupSize.x) {
        add(vectors[i], 4u * i + uvec4(0u, 1u, 2u, 3u), uvec4(~0u));
        if (poisoning) vectors[i] = uvec4(next);
    }
    // One to four words are left, of which the last may be part padding.
    uint place = 4u * whole + gl_GlobalInvocationID.x;
    if (place < count) {
        add(uvec4(words[place] & (place + 1u == count ? last_mask : ~0u)), uvec4(place), uvec4(~0u, 0u, 0u, 0u));
        if (poisoning) words[place] = next;
    }
    atomicAdd(first_sum, first.x + first.y + first.z + first.w);
    atomicAdd(second_sum, second.x + second.y + second.z + second.w);
    barrier();
    if (gl_LocalInvocationIndex == 0u) {
        uint run = (ticket & ~ONLY_LOOK) / gl_NumWorkGroups.x;
        atomicAdd(sums[2u * run], first_sum);
        atomicAdd(sums[2u * run + 1u], second_sum);
    }
}
