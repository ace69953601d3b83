// Workgroup votes by one shared atomic per vote cast. Needs no subgroup operation.
#version 450
#extension GL_GOOGLE_include_directive : require
#define WG_VOTE_NO_SUBGROUPS
#include "wg_vote.glsl"

layout(local_size_x_id = 0) in;

#include "chain.glsl"
