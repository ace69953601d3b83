// An empty shader, into which the host patches the code that counts a subgroup's lanes.
#version 450

layout(local_size_x_id = 0) in;

void main() {}
