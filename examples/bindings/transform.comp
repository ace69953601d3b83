// Moves points by a matrix from a uniform block, which lies in a set of its own.
#version 450

layout(local_size_x = 64) in;
layout(set = 0, binding = 0) readonly buffer Points { vec4 points[]; };
layout(set = 0, binding = 2) writeonly buffer Moved { vec4 moved[]; };
layout(set = 1, binding = 0) uniform Camera { mat4 view; vec3 shift; uint count; } camera;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < camera.count) moved[i] = camera.view * points[i] + vec4(camera.shift, 0.0);
}
