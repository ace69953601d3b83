// One invocation follows a chain of indices. Where it ends tells how many trips the driver let the loop make, and its
// time bounds that of a loop which waits for memory. With COHERENT the loads go past a core's own cache, which every
// barrier may empty. Needs no feature.
#version 450

layout(local_size_x = 1) in;
#ifdef COHERENT
coherent
#endif
layout(binding = 0) readonly buffer Chain { uint next[]; };
layout(binding = 1) writeonly buffer Result { uint result; };
layout(push_constant) uniform Work { uint steps; };

void main() {
    uint position = 0u;
    for (uint step = 0u; step < steps; ++step) position = next[position];
    result = position;
}
