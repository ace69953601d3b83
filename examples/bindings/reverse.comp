// Reverses an array. It has no descriptor: both buffers come by address. Needs bufferDeviceAddress.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 64) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(push_constant) uniform Arguments { Floats source; Floats target; uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) target.at[i] = source.at[n - 1u - i];
}
