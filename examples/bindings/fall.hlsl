// Moves particles one step, in a buffer of structures.
struct Particle { float3 position; uint age; };
struct Step { float3 velocity; uint count; };

RWStructuredBuffer<Particle> particles : register(u0);
[[vk::push_constant]] Step by;

[numthreads(64, 1, 1)]
void Fall(uint3 id : SV_DispatchThreadID) {
    if (id.x >= by.count) return;
    particles[id.x].position += by.velocity;
    particles[id.x].age += 1;
}
