// Workgroup votes by one ballot and one shared atomic per subgroup. Needs subgroup ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_vote.glsl"

layout(local_size_x_id = 0) in;

#include "chain.glsl"
