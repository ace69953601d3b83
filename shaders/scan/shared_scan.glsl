// The textbook workgroup scan: log2(local_size) rounds in shared memory, each adding from twice as far back.
// Include it after tiles.glsl, and call it once.
shared uint running_sums[gl_WorkGroupSize.x];

uint shared_exclusive_sum(uint mine) {
    uint self = gl_LocalInvocationIndex;
    running_sums[self] = mine;
    barrier();
    for (uint reach = 1u; reach < gl_WorkGroupSize.x; reach *= 2u) {
        if (self >= reach) mine = add(running_sums[self - reach], mine);
        barrier();
        running_sums[self] = mine;
        barrier();
    }
    return self == 0u ? 0u : running_sums[self - 1u];
}
