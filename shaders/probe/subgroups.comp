// Counts the subgroups of one workgroup, by the one invocation that each elects. Needs subgroupBasic.
#version 450
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x_id = 0) in;
layout(binding = 0) writeonly buffer Result { uint result; };

shared uint subgroups;

void main() {
    if (gl_LocalInvocationIndex == 0u) subgroups = 0u;
    barrier();
    if (subgroupElect()) atomicAdd(subgroups, 1u);
    barrier();
    if (gl_LocalInvocationIndex == 0u) result = subgroups;
}
