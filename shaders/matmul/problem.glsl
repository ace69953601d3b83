// What every matrix product shares: its sizes, and which tile of the result a workgroup computes.
// A is m × k. B is k × b_pitch, or n × k with B_TRANSPOSED. k and b_pitch are whole numbers of 16 bytes, except in a
// convolution (WINDOWS). Each layer of workgroups in z sums `split_steps` times TILE_K of the terms.
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint LOCAL_SIZE = 64u;
layout(constant_id = 1) const uint TILE_M = 64u;
layout(constant_id = 2) const uint TILE_N = 64u;
layout(constant_id = 3) const uint TILE_K = 32u;
layout(constant_id = 4) const bool B_TRANSPOSED = false;
// A workgroup has this many teams. Each sums the whole tile over its own share of TILE_K.
layout(constant_id = 14) const uint TEAMS = 1u;
// IN_PARTS is for packed.comp, whose tiles may be shared among several dispatches. Each starts at `first_group`, and
// none splits its sums.
layout(push_constant) uniform Sizes {
    uint m, band;
#if defined(WINDOWS)
    uint split_steps, images, height, width, out_height, out_width;
#elif defined(IN_PARTS)
    uint n, k, first_group;
#else
    uint split_steps, n, k, b_pitch;
#endif
};
#ifdef WINDOWS
// In a convolution, the shape of the filters fixes k and n.
layout(constant_id = 13) const uint TERMS = 144u;
layout(constant_id = 16) const uint OUT_CHANNELS = 16u;
#define n OUT_CHANNELS
#define k TERMS
#endif
#ifdef IN_PARTS
#define SPLIT 0u
#else
#define SPLIT gl_WorkGroupID.z
const uint first_group = 0u;
#endif

// The first row and column of this workgroup's tile. False for the spare workgroups at the end of the grid.
// Workgroups walk down a `band` of tiles before they move right.
bool find_tile(out uvec2 corner) {
    uvec2 tiles = (uvec2(m, n) + uvec2(TILE_M, TILE_N) - 1u) / uvec2(TILE_M, TILE_N);
    uint group = first_group + workgroup_number();
    if (group >= tiles.x * tiles.y) return false;
#ifdef WINDOWS
    // Short sums use a band of 1. This shortcut divides only by a constant, which is cheaper than the divisions below.
    if (band == 1u) {
        corner = uvec2(group / tiles.y, group % tiles.y) * uvec2(TILE_M, TILE_N);
        return true;
    }
#endif
    uint top = group / (band * tiles.y) * band;
    uint height = min(band, tiles.x - top);
    uint place = group - top * tiles.y;
    corner = uvec2(top + place % height, place / height) * uvec2(TILE_M, TILE_N);
    return true;
}
