// Sums each of a team's TILE rows over the team, LOADS rows at a time. In between, a row keeps PARTS partial sums.
const uint PARTS = (TEAM - 1u) / LOADS + 1u, PARTS_PITCH = PARTS | 1u;
const uint TERMS_PITCH = (SIZE + 31u) / 32u * 32u + 32u / SUM_WORDS / LOADS;
shared Sum terms[LOADS * TERMS_PITCH], parts[TILE * TEAMS * PARTS_PITCH];

void add_to_part(uint row, uint part, Sum sum, bool is_first) {
    uint place = (row * TEAMS + own_team()) * PARTS_PITCH + part;
    parts[place] = is_first ? sum : parts[place] + sum;
}

void add_through_shared(uint row, Sum sums[LOADS], bool is_first) {
    uint self = gl_LocalInvocationIndex, member = place_in_team();
    barrier();
    [[unroll]] for (uint i = 0u; i < LOADS; ++i) terms[i * TERMS_PITCH + self] = sums[i];
    barrier();
    [[unroll]] for (uint first = 0u; first < LOADS * PARTS; first += TEAM) {
        uint i = (first + member) % LOADS, part = (first + member) / LOADS;
        if (TEAM % LOADS != 0u && part >= PARTS) break;
        Sum total = Sum(0.0);
        [[unroll]] for (uint term = 0u; term < TEAM; term += PARTS) {
            uint place = i * TERMS_PITCH + own_team() * TEAM + term + part;
            if (TEAM % PARTS == 0u || term + part < TEAM) total += terms[place];
        }
        add_to_part(row + i, part, total, is_first);
    }
}

#ifdef SUBGROUPS
shared uint strays;
// Whether every LOADS neighbouring invocations are neighbouring lanes of one subgroup, which Vulkan does not promise.
bool has_neighbours;

void begin_sums() {
    uint self = gl_LocalInvocationIndex, lane = gl_SubgroupInvocationID;
    uvec4 present = subgroupBallot(true);
    bool fits = (LOADS & (LOADS - 1u)) == 0u && TEAM % LOADS == 0u;
    [[unroll]] for (uint reach = 1u; reach < LOADS; reach *= 2u) {
        uint other = lane ^ reach;
        other = mix(lane, other, (present[other / 32u] >> other % 32u & 1u) != 0u);
        bool is_neighbour = subgroupShuffle(self, other) == (self ^ reach);
        fits = fits && is_neighbour;
    }
    if (self == 0u) strays = 0u;
    barrier();
    if (!fits) atomicOr(strays, 1u);
    barrier();
    has_neighbours = strays == 0u;
}

// At each step a lane hands half of its rows to a neighbour, so LOADS rows take LOADS - 1 shuffles.
void add_to_rows(uint row, Sum sums[LOADS], bool is_first) {
    if (!has_neighbours) {
        add_through_shared(row, sums, is_first);
        return;
    }
    uint self = gl_LocalInvocationIndex;
    [[unroll]] for (uint reach = LOADS / 2u; reach > 0u; reach /= 2u) {
        bool upper = (self & reach) != 0u;
        [[unroll]] for (uint i = 0u; i < reach; ++i) {
            float kept = mix(sums[i], sums[i + reach], upper), given = mix(sums[i + reach], sums[i], upper);
            sums[i] = kept + subgroupShuffleXor(given, reach);
        }
    }
    add_to_part(row + self % LOADS, place_in_team() / LOADS, sums[0], is_first);
}
#else
void begin_sums() {}

void add_to_rows(uint row, Sum sums[LOADS], bool is_first) { add_through_shared(row, sums, is_first); }
#endif

// Rows are numbered with every team's first row first, then every team's second row, and so on.
Sum row_sum(uint row) {
    Sum total = Sum(0.0);
    for (uint part = 0u; part < PARTS; ++part) total += parts[row * PARTS_PITCH + part];
    return total;
}
