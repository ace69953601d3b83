// What every matrix product shares: its sizes, and which tile of the result a workgroup computes.
// A is m × k. B is k × b_pitch, or n × k with B_TRANSPOSED. k and b_pitch are whole numbers of 16 bytes.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint LOCAL_SIZE = 64u;
layout(constant_id = 1) const uint TILE_M = 64u;
layout(constant_id = 2) const uint TILE_N = 64u;
layout(constant_id = 3) const uint TILE_K = 32u;
layout(constant_id = 4) const bool B_TRANSPOSED = false;
#ifdef IN_PARTS
layout(push_constant) uniform Sizes { uint m; uint n; uint k; uint first_group; };
#else
layout(push_constant) uniform Sizes { uint m; uint n; uint k; uint b_pitch; };
const uint first_group = 0u;
#endif

// Workgroups walk down a band of this many tiles before they move right, so that those in flight share their operands.
layout(constant_id = 13) const uint BAND = 16u;

// The first row and column of this workgroup's tile. False for the spare workgroups at the end of the grid.
bool find_tile(out uvec2 corner) {
    uvec2 tiles = (uvec2(m, n) + uvec2(TILE_M, TILE_N) - 1u) / uvec2(TILE_M, TILE_N);
    uint group = first_group + gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (group >= tiles.x * tiles.y) return false;
    uint top = group / (BAND * tiles.y) * BAND;
    uint height = min(BAND, tiles.x - top);
    uint place = group - top * tiles.y;
    corner = uvec2(top + place % height, place / height) * uvec2(TILE_M, TILE_N);
    return true;
}
