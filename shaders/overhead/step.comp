// The least work that can be checked: one invocation stores a word, or with CHAINED adds one to what the dispatch
// before it left. Needs no feature.
#version 450

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const bool CHAINED = false;
#ifdef UNCACHED
// The pipeline timer gives this id a new value each time, so that no cache has seen the code.
layout(constant_id = 999) const uint FRESH = 0u;
#else
const uint FRESH = 0u;
#endif
layout(binding = 0) buffer Result { uint result; };

void main() {
    if (gl_GlobalInvocationID.x == 0u) result = CHAINED ? result + 1u : 1u;
    // Never true, but it keeps FRESH in the code.
    if (gl_WorkGroupID.y != 0u) result = FRESH;
}
