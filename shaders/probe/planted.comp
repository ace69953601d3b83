// Counts down to zero, with the one fault that the self-test asks for, or with none. Needs no feature.
#version 450

layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Result { uint result[]; };
layout(binding = 1) buffer Runs { uint runs[]; };
layout(push_constant) uniform Work { uint count; uint fault; };

const uint UNWRITTEN = 1u, NO_RESET = 2u, FIRST_RUN_ONLY = 3u, PAST_OUTPUT = 4u, PAST_SCRATCH = 5u;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= count) return;
    uint value = count - 1u - i, earlier_runs = runs[i]++;
    if (value == 0u && (fault == UNWRITTEN || (fault == FIRST_RUN_ONLY && earlier_runs > 0u))) return;
    result[i] = fault == NO_RESET ? result[i] + value : value;
    if (value == 0u && fault == PAST_OUTPUT) result[count] = 1u;
    if (value == 0u && fault == PAST_SCRATCH) runs[count] = 1u;
}
