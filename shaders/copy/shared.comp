// Reads shared memory over and over, with neighbouring invocations `stride` elements of WIDTH bytes apart. Each trip
// starts one element further on, so no load can leave the loop, and each invocation writes the sum of all it read.
// Needs 16 KiB of shared memory.
#version 450
#extension GL_EXT_control_flow_attributes : require

#if WIDTH == 4
#define Element uint
#define total(sum) sum
#elif WIDTH == 8
#define Element uvec2
#define total(sum) (sum.x + sum.y)
#else
#define Element uvec4
#define total(sum) (sum.x + sum.y + sum.z + sum.w)
#endif

layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Source { Element source[]; };
layout(binding = 1) writeonly buffer Sums { uint sums[]; };
layout(push_constant) uniform Work { uint invocations; uint stride; uint steps; };

const uint ELEMENTS = 16384u / WIDTH;
// A trip starts in the first half. Its loads are constant offsets from there, and cost no address arithmetic.
const uint STARTS = ELEMENTS / 2u;
// The same bytes at every width, so that widths can be ranked.
const uint LOADS = 64u / WIDTH;

shared Element tile[ELEMENTS];

void main() {
    for (uint i = gl_LocalInvocationIndex; i < ELEMENTS; i += gl_WorkGroupSize.x) tile[i] = source[i];
    barrier();
    uint invocation = gl_GlobalInvocationID.x;
    if (invocation >= invocations) return;

    Element sum = Element(0u);
    for (uint trip = 0u; trip < steps; ++trip) {
        uint start = (invocation * stride + trip) % STARTS;
        [[unroll]] for (uint k = 0u; k < LOADS; ++k) sum += tile[start + k * (STARTS / LOADS)];
    }
    sums[invocation] = total(sum);
}
