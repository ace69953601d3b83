// Takes `steps` votes, each depending on the one before, and writes a digest of them all. After one step the digest is
// the vote itself. Include it after a definition of wg_all, wg_any and wg_count.
#include "workgroup_number.glsl"
const uint AND = 0u, OR = 1u, COUNT = 2u;

layout(constant_id = 1) const uint OP = COUNT;
layout(push_constant) uniform Push { uint n; uint steps; };
layout(binding = 0) readonly buffer Predicates { uint predicates[]; };
layout(binding = 1) writeonly buffer Digests { uint digests[]; };

void main() {
    uint workgroup = workgroup_number();
    uint index = workgroup * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    bool present = index < n;
    uint mine = present ? predicates[index] : 0u;
    uint digest = 0u;
    for (uint step = 0u; step < steps; ++step) {
        bool predicate = mine != (digest & 1u);
        // Invocations past the end must reach the barrier too, so they cast the vote that changes nothing.
        uint vote;
        if (OP == AND) vote = uint(wg_all(predicate || !present));
        else if (OP == OR) vote = uint(wg_any(predicate && present));
        else vote = wg_count(predicate && present);
        digest = digest * 33u + step + vote;
    }
    if (present) digests[index] = digest;
}
