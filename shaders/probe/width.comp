// An empty shader, to which the code that counts lanes is added.
#version 450

layout(local_size_x_id = 0) in;

void main() {}
