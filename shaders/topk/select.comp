// The indices of the k largest elements of each row, largest first and the lowest index first in a tie.
// Each of a row's `parts` workgroups selects from its own stretch, and the last to finish selects from their winners:
// none waits. A selection counts the entries by their leading byte, then by the next among those on the boundary, until
// few more than k are left. Those are ranked by comparing each with all.
// Needs subgroup arithmetic and ballot if SUBGROUPS is defined, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"
#ifdef SUBGROUPS
#include "subgroup_reduce.glsl"
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LOADS = 4u;
layout(push_constant) uniform Shape { uint n, rows, k, parts; };
layout(binding = 1) writeonly buffer Indices { uint indices[]; };

#include "entries.glsl"
#include "boundary.glsl"
#define TICKETS(row) tickets[row]
#include "last_to_arrive.glsl"

// Counting stops once at most this many more than k are left.
const uint SPARE = 64u, MAX_K = 256u;

shared uvec2 finalists[MAX_K + SPARE + 8u];
shared uint finalist_count;

// Entries that equal `floor_bits` in the `known` bits are on the boundary. All that are larger are among the k.
uvec2 floor_bits, known;

void count_entry(uvec2 entry, bool present, uint digit_number) {
    uvec2 differences = (entry ^ floor_bits) & known;
    uint digit = ((digit_number < 4u ? entry.x : entry.y) >> (24u - 8u * (digit_number % 4u))) & 0xffu;
    if (present && (differences.x | differences.y) == 0u) atomicAdd(bins[bin_slot(digit)], 1u);
}

// The action of `visit` is a digit number, to count the entries by that digit, or GATHER, to collect the finalists.
const uint GATHER = 8u;

// A stretch that fits is read only once.
uvec4 loaded[LOADS];

void visit(Stretch stretch, uint action, bool is_first) {
    uint first = first_vector(stretch), last = last_vector(stretch), tile = gl_WorkGroupSize.x * LOADS;
    [[dont_unroll]] for (uint base = first + gl_LocalInvocationIndex; base <= last; base += tile) {
        if (is_first || last - first >= tile) {
            [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
                loaded[load] = load_vector(stretch, min(base + load * gl_WorkGroupSize.x, last));
            }
        }
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            uint place = (base + load * gl_WorkGroupSize.x) * per_vector(stretch);
            if (base + load * gl_WorkGroupSize.x > last) continue;
            [[unroll]] for (uint i = 0u; i < PER_VECTOR; ++i) {
                uvec2 entry = entry_of(stretch, loaded[load], i, place + i);
                bool present = i < per_vector(stretch) && place + i - stretch.start < stretch.count;
                if (action != GATHER) count_entry(entry, present, action);
                else if (present && !precedes(floor_bits, entry)) finalists[atomicAdd(finalist_count, 1u)] = entry;
            }
        }
    }
}

// The whole workgroup calls it. It writes the k largest in order from `target` on: to `indices` if `is_final`, and
// otherwise to `winners`.
void select(Stretch stretch, bool is_final, uint target) {
    uint self = gl_LocalInvocationIndex;
    floor_bits = known = uvec2(0u);
    if (self == 0u) finalist_count = 0u;
    uint above = 0u, left = stretch.count;
    // Entries differ, so the eighth digit leaves exactly k.
    [[dont_unroll]] for (uint digit_number = 0u; left > k + SPARE; ++digit_number) {
        for (uint slot = self; slot < BIN_SLOTS; slot += gl_WorkGroupSize.x) bins[slot] = 0u;
        barrier();
        visit(stretch, digit_number % GATHER, digit_number == 0u);
        barrier();
        Boundary found = boundary(k - above);
        uvec2 unit = (digit_number < 4u ? uvec2(1u, 0u) : uvec2(0u, 1u)) << (24u - 8u * (digit_number % 4u));
        floor_bits |= found.digit * unit;
        known |= 0xffu * unit;
        above += found.above;
        left = above + bins[bin_slot(found.digit)];
        barrier();
    }
    // Zeros rank below every entry, so they can pad the finalists to a multiple of eight.
    for (uint i = left + self; i < left + 8u; i += gl_WorkGroupSize.x) finalists[i] = uvec2(0u);
    barrier();
    visit(stretch, GATHER, stretch.count <= k + SPARE);
    barrier();
    for (uint i = self; i < left; i += gl_WorkGroupSize.x) {
        uvec2 mine = finalists[i];
        uint rank = 0u;
        for (uint eight = 0u; eight < left; eight += 8u) {
            [[unroll]] for (uint other = 0u; other < 8u; ++other) rank += uint(precedes(finalists[eight + other], mine));
        }
        if (rank < k) {
            if (is_final) indices[target + rank] = ~mine.y;
            else winners[target + rank] = mine;
        }
    }
}

void main() {
    uint group = workgroup_number();
    uint row = group / parts, part = group % parts;
    if (row >= rows) return;
    uint start = part * (n / parts) + min(part, n % parts), count = n / parts + uint(part < n % parts);
    select(Stretch(false, row * n + start, count, row * n), parts == 1u, group * k);
    if (parts == 1u) return;

    workgroup_barrier();
    if (arrives_last(row, parts)) select(Stretch(true, row * parts * k, parts * k, 0u), true, row * k);
}
