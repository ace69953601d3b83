// Numbers the workgroups of a launch that is spread over x and y, because a device allows too few in x alone.
// Such a launch may have a few workgroups too many, which the shader must skip.
#ifndef UVK_WORKGROUP_NUMBER_GLSL
#define UVK_WORKGROUP_NUMBER_GLSL

uint workgroup_number() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

#endif
