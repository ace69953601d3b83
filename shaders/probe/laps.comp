// One invocation walks round a small ring of cache lines. Its second lap always finds them cached, so comparing the
// laps shows whether they were cached at the start. `coherent` takes the loads past a core's own cache, which every
// barrier may empty. Needs no feature.
#version 450

layout(local_size_x = 1) in;
layout(binding = 0) coherent readonly buffer Ring { uint ring[]; };
layout(binding = 1) writeonly buffer Result { uint result; };
layout(push_constant) uniform Work { uint lines; uint laps; };

void main() {
    uint position = 0u;
    for (uint step = 0u; step < lines * laps; ++step) position = ring[position];
    result = position;
}
