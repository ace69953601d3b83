// Workgroup votes: barriers that hand every invocation the result, like CUDA's __syncthreads_and, _or and _count.
//
// Every invocation calls them, in uniform control flow. They order shared memory as barrier() does, may follow each
// other in any mix, and need no set-up. Each costs one barrier, and the shader's first vote one more.
// Right for a workgroup of any shape, at any subgroup width. Uses 12 bytes of shared memory.
// Needs subgroup ballot, unless WG_VOTE_NO_SUBGROUPS is defined first: then each vote cast is a shared atomic.
#ifndef UVK_WG_VOTE_GLSL
#define UVK_WG_VOTE_GLSL
#ifndef WG_VOTE_NO_SUBGROUPS
#extension GL_KHR_shader_subgroup_ballot : require
#endif

// Three counters are used in rotation. While one is added to, slow invocations may still read the one before, and the
// third is cleared for the next vote.
shared uint wg_vote_tallies[3];
uint wg_vote_turn = 0u;
bool wg_vote_started = false;

// How many invocations of the workgroup passed true.
uint wg_count(bool predicate) {
    if (!wg_vote_started) {
        if (gl_LocalInvocationIndex == 0u) wg_vote_tallies[0] = 0u;
        barrier();
        wg_vote_started = true;
    }
    uint turn = wg_vote_turn;
    wg_vote_turn = turn == 2u ? 0u : turn + 1u;
    if (gl_LocalInvocationIndex == 0u) wg_vote_tallies[wg_vote_turn] = 0u;
#ifdef WG_VOTE_NO_SUBGROUPS
    if (predicate) atomicAdd(wg_vote_tallies[turn], 1u);
#else
    uint votes = subgroupBallotBitCount(subgroupBallot(predicate));
    if (subgroupElect()) atomicAdd(wg_vote_tallies[turn], votes);
#endif
    barrier();
    return wg_vote_tallies[turn];
}

// Whether any invocation of the workgroup passed true.
bool wg_any(bool predicate) {
    return wg_count(predicate) != 0u;
}

// Whether every invocation of the workgroup passed true.
bool wg_all(bool predicate) {
    return !wg_any(!predicate);
}

#endif
