// A vector times a transposed matrix, added up by a tree in shared memory. It needs no subgroup operation.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "rows.glsl"

shared Sum partials[gl_WorkGroupSize.x];

// Only invocation 0 gets the total. Calls may follow each other with no barrier between.
Sum workgroup_sum(Sum mine) {
    uint me = gl_LocalInvocationIndex;
    partials[me] = mine;
    barrier();
    for (uint left = gl_WorkGroupSize.x; left > 1u; left = (left + 1u) / 2u) {
        uint partner = me + (left + 1u) / 2u;
        if (partner < left) partials[me] += partials[partner];
        barrier();
    }
    return partials[me];
}
