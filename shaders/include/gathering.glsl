// Lets a workgroup add up one word from each earlier workgroup, with no fence and no counter. Each workgroup publishes
// its word as two 16-bit halves, each with a tag that marks it as written in this run. In the workgroup that gathers
// them, every invocation polls a different workgroup.
//
// Vulkan does not promise that another workgroup makes progress. So after SPINS idle polls that workgroup counts as
// silent, and the caller is told to work out its word itself. Words are combined in a fixed order either way, so a
// float sum is repeatable.
//
// Define BOARD_BINDING and GATHERED_BY, an operation of reduce_word.glsl, and declare `stall_every`. Needs no feature.
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_control_flow_attributes : require
#include "reduce_word.glsl"

layout(constant_id = 4) const uint SPINS = 256u;
// Two words for each workgroup. Their tags hold the parity of the run, so nothing is cleared between runs.
layout(binding = BOARD_BINDING) coherent buffer Board { uint halves[]; };

const uint SIZE = gl_WorkGroupSize.x;
// A workgroup's words are laid out as a table of about square shape, which takes two short steps to add up.
const uint COLUMNS = SIZE < 16u ? SIZE : SIZE < 512u ? 16u : 32u;
const uint PARITY = 0x80000000u, HEARD = 0x10000u, NOBODY = 0xffffffffu;
shared uint table[SIZE], column_totals[COLUMNS];
shared uint tag;
// One more than a workgroup that an invocation gave up on, or zero. Zero must end the caller's loop, since
// lavapipe 22.3 runs it for the unused lanes of a subgroup too, and they read zeros.
shared uint silent;

// The invocation's part of the total, and the workgroup that it hears from next.
uint gathered, awaited;
uint previous_tag = 0u, idle_polls = 0u;

uint merge(uint a, uint b) { return reduce_combine(GATHERED_BY, a, b); }

// Whether this is the invocation that publishes a workgroup's word, or gathers it.
bool speaks_for(uint group) { return gl_LocalInvocationIndex == group % SIZE; }

void begin_gathering() {
    gathered = reduce_identity(GATHERED_BY);
    awaited = gl_LocalInvocationIndex;
}

// Call it once, beside the first loads of the input. If it came before their loop, a compiler would wait for it there.
void find_own_tag(uint group) {
    if (speaks_for(group)) previous_tag = atomicLoad(halves[2u * group], gl_ScopeDevice, 0, 0);
}

// The invocation that speaks for `group` calls it, with the word of its own workgroup or of a silent one.
void hand_in(uint group, uint word, bool is_own) {
    if (!is_own) {
        gathered = merge(gathered, word);
        awaited += SIZE;
        return;
    }
    uint mark = tag = (~previous_tag & PARITY) | HEARD;
    // The edge cases set stall_every to a power of two, to imitate workgroups that never publish.
    if (stall_every != 0u && (group & (stall_every - 1u)) == 0u) mark &= PARITY;
    atomicStore(halves[2u * group], mark | (word & 0xffffu), gl_ScopeDevice, 0, 0);
    atomicStore(halves[2u * group + 1u], mark | (word >> 16u), gl_ScopeDevice, 0, 0);
}

// Returns a workgroup that has stayed silent, or NOBODY once all before `end` are gathered.
// The whole workgroup calls it, after its own word is handed in and with a barrier since the last call.
uint gather_before(uint end) {
    if (gl_LocalInvocationIndex == 0u) silent = 0u;
    barrier();
    [[dont_unroll]] while (awaited < end) {
        uint low = atomicLoad(halves[2u * awaited], gl_ScopeDevice, 0, 0) ^ tag;
        uint high = atomicLoad(halves[2u * awaited + 1u], gl_ScopeDevice, 0, 0) ^ tag;
        if ((low | high) >> 16u == 0u) {
            gathered = merge(gathered, high << 16u | low);
            awaited += SIZE;
        } else if (++idle_polls > SPINS) {
            atomicMax(silent, awaited + 1u);
            break;
        }
    }
    barrier();
    return silent - 1u;
}

// The whole workgroup calls it. Invocations that do not want the total get the identity.
uint workgroup_total(uint word, bool is_wanted) {
    uint self = gl_LocalInvocationIndex, total = reduce_identity(GATHERED_BY);
    table[self] = word;
    barrier();
    if (self < COLUMNS) {
        [[unroll]] for (uint row = COLUMNS; row < SIZE; row += COLUMNS) {
            if (SIZE % COLUMNS == 0u || row + self < SIZE) word = merge(word, table[row + self]);
        }
        column_totals[self] = word;
    }
    barrier();
    if (is_wanted) {
        [[unroll]] for (uint column = 0u; column < COLUMNS; ++column) total = merge(total, column_totals[column]);
    }
    return total;
}
