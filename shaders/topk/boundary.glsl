// The counts of a digit's 256 values, and the search for the value at which the largest entries reach a given number.
const uint BINS = 256u;
// A gap after every eight keeps lanes that read stretches of bins in different banks.
const uint BIN_SLOTS = BINS + BINS / 8u;
shared uint bins[BIN_SLOTS];

// The largest digit comes first.
uint slot_at(uint position) { return position + position / 8u; }
uint bin_slot(uint digit) { return slot_at(BINS - 1u - digit); }

struct Boundary {
    uint digit;
    // The entries with a larger digit, which are fewer than wanted.
    uint above;
};

#ifdef SUBGROUPS
// Every subgroup finds the boundary for itself. Each lane takes an unbroken share of the bins, in multiples of eight.
Boundary boundary(uint wanted) {
    Lane lane = subgroup_lane();
    uint share = 8u * ((BINS / 8u - 1u) / lane.count + 1u);
    uint first = lane.index * share, end = min(first + share, BINS), total = 0u;
    for (uint eight = first; eight < end; eight += 8u) {
        [[unroll]] for (uint i = 0u; i < 8u; ++i) total += bins[slot_at(eight) + i];
    }
    uint running = subgroupExclusiveAdd(total), passed = 0u, above = 0u;
    for (uint eight = first; eight < end; eight += 8u) {
        [[unroll]] for (uint i = 0u; i < 8u; ++i) {
            running += bins[slot_at(eight) + i];
            passed = running < wanted ? eight + i + 1u : passed;
            above = running < wanted ? running : above;
        }
    }
    return Boundary(BINS - 1u - subgroupMax(passed), subgroupMax(above));
}
#else
shared uint sixteens[16];

// Every invocation walks the sums of sixteen bins, and then the bins of one such sum.
Boundary boundary(uint wanted) {
    for (uint group = gl_LocalInvocationIndex; group < 16u; group += gl_WorkGroupSize.x) {
        uint total = 0u;
        [[unroll]] for (uint i = 0u; i < 16u; ++i) total += bins[slot_at(16u * group + i)];
        sixteens[group] = total;
    }
    barrier();
    uint position = 0u, above = 0u, running = 0u;
    [[unroll]] for (uint i = 0u; i < 15u; ++i) {
        running += sixteens[i];
        position += running < wanted ? 16u : 0u;
        above = running < wanted ? running : above;
    }
    uint first = position;
    running = above;
    [[unroll]] for (uint i = 0u; i < 15u; ++i) {
        running += bins[slot_at(first + i)];
        position += uint(running < wanted);
        above = running < wanted ? running : above;
    }
    return Boundary(BINS - 1u - position, above);
}
#endif
