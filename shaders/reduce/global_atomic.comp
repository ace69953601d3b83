// Reduction by the whole GPU, with one atomic per workgroup on a result that starts as the operation's identity.
// Core Vulkan has integer atomics only, so floats retry a compare-and-swap. Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_reduce.glsl"
#include "grid_share.glsl"

layout(binding = 1) buffer SignedResult { int signed_result; };

void main() {
    uint word = wg_reduce(OPERATION, invocation_share(gl_WorkGroupID.x));
    if (gl_LocalInvocationIndex != 0u) return;
    uint share = element_of(word);
    if (TYPE == F32) {
        uint found = atomicOr(results[0], 0u);
        while (true) {
            uint expected = found;
            uint merged = element_of(combine(word_of(expected), word));
            if (merged == expected) break;
            found = atomicCompSwap(results[0], expected, merged);
            if (found == expected) break;
        }
    } else if (OPERATION == REDUCE_SUM) {
        atomicAdd(results[0], share);
    } else if (OPERATION == REDUCE_MIN) {
        if (TYPE == I32) atomicMin(signed_result, int(share));
        else atomicMin(results[0], share);
    } else {
        if (TYPE == I32) atomicMax(signed_result, int(share));
        else atomicMax(results[0], share);
    }
}
