// The emptiest dispatch that Kompute can still order. Its time is the least that any kernel can take. Needs no feature.
#version 450

layout(local_size_x = 1) in;
layout(binding = 0) writeonly buffer Result { uint result; };

void main() {
    if (gl_WorkGroupID.x != 0u) result = 0u;
}
