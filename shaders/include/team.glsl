// Gives each row a team: TEAM neighbouring invocations that exchange values by shuffles, with no shared memory and no
// barrier. TEAM is a power of two.
// Rows are assigned by invocation index, so each has one team wherever its members run. Each subgroup then finds out
// with two ballots how many members of a team a shuffle reaches, which is usually all. An invocation cannot ask the
// members beyond that reach, so it reads their shares of the row again for itself.
// Needs subgroup ballot and shuffle, and a one-dimensional workgroup of at least TEAM invocations.
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_EXT_control_flow_attributes : require
#include "subgroup_reduce.glsl"
#include "workgroup_number.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 2) const uint TEAM = 1u;

struct Team {
    // A team with no row of its own reads the last one, so that every lane takes part in the shuffles.
    uint row;
    bool has_row;
    uint member;
    // The size of the aligned runs of members that lie in order in one subgroup, and so can shuffle. A power of two.
    uint reach;
    // Whether shuffles also join the teams of rows 2i and 2i + 1.
    bool is_paired;
} team;

// Every invocation calls it first.
void join_team(uint rows) {
    uint self = gl_LocalInvocationIndex, lane = gl_SubgroupInvocationID;
    uint teams = gl_WorkGroupSize.x / TEAM, group = workgroup_number();
    uint row = group * teams + self / TEAM;

    uint lanes = lanes_in_ballot(subgroupBallot(true)), first = subgroupBroadcastFirst(self);
    bool in_order = subgroupBallot(max(self ^ (first + lane), uint(lane >= lanes)) != 0u) == uvec4(0u);
    // `cluster` is the largest power of two, up to 2 * TEAM, that divides the subgroup's first index and its number of
    // lanes. It is 1 if the lanes are out of order.
    uint sizes = 2u * TEAM | first | lanes | uint(!in_order), cluster = sizes & (0u - sizes);
    team = Team(min(row, rows - 1u), self < teams * TEAM && row < rows, self % TEAM, min(cluster, TEAM),
                cluster > TEAM && teams % 2u == 0u);
}

// The value of the member whose number differs in the bit `distance`, or this one's own if that is out of reach.
uint team_partner(uint value, uint distance) { return subgroupShuffleXor(value, distance & (team.reach - 1u)); }
float team_partner(float value, uint distance) { return subgroupShuffleXor(value, distance & (team.reach - 1u)); }

// These two cover the members within reach.
float team_max(float value) {
    [[unroll]] for (uint distance = 1u; distance < TEAM; distance *= 2u) value = max(value, team_partner(value, distance));
    return value;
}

float team_sum(float value) {
    [[unroll]] for (uint distance = 1u; distance < TEAM; distance *= 2u) {
        value += mix(0.0, team_partner(value, distance), distance < team.reach);
    }
    return value;
}
