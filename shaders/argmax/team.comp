// Argmax by a team of lanes per row, with no shared memory and no barrier. Needs subgroup ballot and shuffle.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "team.glsl"
#include "rows.glsl"
#include "vectors.glsl"

void main() {
    join_team(rows);
    // The members that the first can reach by shuffles cover the row between them. The other members' work is dropped.
    Argmax best = share_best(team.row, team.member & (team.reach - 1u), team.reach, 0u, 1u);
    [[unroll]] for (uint distance = 1u; distance < TEAM; distance *= 2u) {
        best = argmax_merge(best, Argmax(team_partner(best.key, distance), team_partner(best.index, distance)));
    }
    if (team.has_row && team.member == 0u) indices[team.row] = best.index;
}
