// Reduction by one workgroup: a strided pass, then an atomic per invocation on one shared word. A float sum has no
// such atomic in core Vulkan, and retries a compare-and-swap. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

shared uint total;

void main() {
    if (gl_LocalInvocationIndex == 0u) total = identity();
    uint share = strided_share(0u, n);
    barrier();
    if (OPERATION == REDUCE_SUM) {
        atomicAdd(total, share);
    } else if (OPERATION == REDUCE_MIN) {
        atomicMin(total, share);
    } else if (OPERATION == REDUCE_MAX) {
        atomicMax(total, share);
    } else {
        uint expected, found = identity();
        do {
            expected = found;
            found = atomicCompSwap(total, expected, combine(expected, share));
        } while (found != expected);
    }
    barrier();
    if (gl_LocalInvocationIndex == 0u) results[0] = element_of(total);
}
