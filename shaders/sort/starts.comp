// The second step of a pass: where each chunk's keys with each digit start in the result. That is after all keys with
// a smaller digit, and after the earlier chunks' keys with this one. A workgroup takes WIDTH neighbouring digits, so
// that it uses whole cache lines, and cuts the chunks into a stretch for each row of its invocations. Needs no feature.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(push_constant) uniform Shape { uint chunks; };
layout(binding = 0) readonly buffer ChunkCounts { uvec2 chunk_counts[]; };
layout(binding = 1) writeonly buffer ChunkStarts { uint chunk_starts[]; };

const uint DIGITS = 256u, WIDTH = 4u, STRETCHES = gl_WorkGroupSize.x / WIDTH;
const uint LOADS = 16u;

shared uvec2 sums[gl_WorkGroupSize.x];

uint digit, end;
uvec2 loaded[LOADS];

void load(uint first) {
    [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
        loaded[i] = chunk_counts[min(first + i, chunks - 1u) * DIGITS + digit] * uint(first + i < end);
    }
}

void main() {
    uint self = gl_LocalInvocationIndex, each = (chunks - 1u) / STRETCHES + 1u, begin = self / WIDTH * each;
    digit = gl_WorkGroupID.x * WIDTH + self % WIDTH;
    end = min(begin + each, chunks);
    uvec2 mine = uvec2(0u);
    for (uint done = 0u; done < each; done += LOADS) {
        load(begin + done);
        [[unroll]] for (uint i = 0u; i < LOADS; ++i) mine += loaded[i];
    }
    uvec2 running = sums[self] = mine;
    barrier();
    for (uint reach = WIDTH; reach < gl_WorkGroupSize.x; reach *= 2u) {
        if (self >= reach) running += sums[self - reach];
        barrier();
        sums[self] = running;
        barrier();
    }
    uint start = sums[gl_WorkGroupSize.x - WIDTH + self % WIDTH].y + running.x - mine.x;
    for (uint done = 0u; done < each; done += LOADS) {
        if (each > LOADS) load(begin + done);
        [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
            if (begin + done + i < end) chunk_starts[(begin + done + i) * DIGITS + digit] = start;
            start += loaded[i].x;
        }
    }
}
