// Splits a tile among subgroups, which each sum BLOCK_M × BLOCK_N results as cooperative matrices of the device's
// SHAPE_M × SHAPE_N × SHAPE_K, and stores them. The includer includes cells.glsl, defines OPERAND_CELLS as the part of
// `cells` that it uses, and adds the tile's products to `sums` in this function:
void multiply_tile(uvec2 corner);

layout(constant_id = 6) const uint BLOCK_M = 32u;
layout(constant_id = 7) const uint BLOCK_N = 32u;
// Whether n is a multiple of four.
layout(constant_id = 20) const bool ALIGNED_ROWS = true;

#define RESULT_BINDING 2
#include "barriers.glsl"
#include "results.glsl"

const uint DOWN = BLOCK_M / SHAPE_M;
const uint ACROSS = BLOCK_N / SHAPE_N;
const uint COLUMNS = TILE_N / BLOCK_N;
const uint BLOCKS = TILE_M / BLOCK_M * COLUMNS;

// NVIDIA's coopMatStore writes single words, which slows even a large product. So sums are spilled to shared memory,
// and leave it as rows of vectors. That also lets them be cut at an edge, and added up over the teams.
// SPILLED matrices leave together. Two give longer runs of writes, but take too much room if subgroups are many.
const uint SPILLED = TEAMS * BLOCKS > 8u ? 1u : 2u - ACROSS % 2u;
const uint SPILL_WIDTH = SPILLED * SHAPE_N / 4u;
const uint SPILL_PITCH = PITCH(SPILL_WIDTH);
const uint BLOCK_SPILL = SHAPE_M * SPILL_PITCH;
const uint SPILL_CELLS = TEAMS * BLOCKS * BLOCK_SPILL;
// The sums reuse the operands' shared memory. Memory of their own would leave room for fewer workgroups.
shared Cell cells[SPILL_CELLS > OPERAND_CELLS ? SPILL_CELLS : OPERAND_CELLS];

// The first row and column of this subgroup's block within the tile.
uvec2 seat;
uint team;
SumMatrix(Sum) sums[DOWN][ACROSS];

// Returns TEAMS, or 1 if the driver runs fewer subgroups than the teams need.
uint running_teams() { return gl_NumSubgroups >= TEAMS * BLOCKS ? TEAMS : 1u; }

#ifdef IN_PARTS
// Rows are aligned here, so the loop never runs. It stays because NVIDIA's compiler makes the packed f16 product a
// little faster with it.
void store_vector(uvec2 place, ResultQuad quad) {
    uint index = index_of(place);
    if (place.x >= m || place.y >= n) return;
    if (n % 4u == 0u) c_quads[index / 4u] = StoredQuad(quad);
    else for (uint i = 0u; i < min(4u, n - place.y); ++i) c[index + i] = Stored(quad[i]);
}
#else
#define store_vector store_aligned
#endif

// A block's teams take turns at its vectors.
void store_spilled(uvec2 first, uint block) {
    for (uint done = 0u; done < SHAPE_M * SPILL_WIDTH; done += running_teams() * gl_SubgroupSize) {
        uint vector = done + team * gl_SubgroupSize + gl_SubgroupInvocationID;
        uint row = vector / SPILL_WIDTH, column = vector % SPILL_WIDTH;
        if (row >= SHAPE_M) continue;
        uint index = block * BLOCK_SPILL + row * SPILL_PITCH + column * CELLS_PER_VECTOR;
        ResultQuad total = results_of_bits(GET_VECTOR(cells, index));
        [[unroll]] for (uint other = 1u; other < TEAMS; ++other) {
            index += BLOCKS * BLOCK_SPILL;
            if (other < running_teams()) total += results_of_bits(GET_VECTOR(cells, index));
        }
        store_vector(first + uvec2(row, 4u * column), total);
    }
}

// For rows that do not start on a vector. Neighbouring lanes take neighbouring words, so their writes are joined.
void store_spilled_words(uvec2 first, uint block) {
    const uint WIDTH = 4u * SPILL_WIDTH, CELL_WORDS = 4u / CELLS_PER_VECTOR;
    [[unroll]] for (uint done = 0u; done < SHAPE_M * WIDTH; done += running_teams() * gl_SubgroupSize) {
        uint word = done + team * gl_SubgroupSize + gl_SubgroupInvocationID, row = word / WIDTH, column = word % WIDTH;
        if (row >= SHAPE_M) continue;
        uint index = block * BLOCK_SPILL + row * SPILL_PITCH + column / CELL_WORDS;
        Result total = result_of_bits(cells[index][column % CELL_WORDS]);
        [[unroll]] for (uint other = 1u; other < TEAMS; ++other) {
            index += BLOCKS * BLOCK_SPILL;
            if (other < running_teams()) total += result_of_bits(cells[index][column % CELL_WORDS]);
        }
        store_one(first + uvec2(row, column), total);
    }
}

void wait_for_teams() {
    if (TEAMS > 1u) barrier();
    else subgroup_barrier();
}

void store_block(uvec2 first, uint worker) {
    bool is_seated = worker < running_teams() * BLOCKS;
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        [[unroll]] for (uint j = 0u; j < ACROSS; j += SPILLED) {
            [[unroll]] for (uint next = 0u; next < SPILLED; ++next) {
                uint start = worker * BLOCK_SPILL + next * SHAPE_N / 4u * CELLS_PER_VECTOR;
                if (is_seated) coopMatStore(SumMatrix(Result)(sums[i][j + next]), cells, start, SPILL_PITCH, ROW_MAJOR);
            }
            wait_for_teams();
            uvec2 corner = first + uvec2(i * SHAPE_M, j * SHAPE_N);
            if (is_seated && ALIGNED_ROWS) store_spilled(corner, worker % BLOCKS);
            else if (is_seated) store_spilled_words(corner, worker % BLOCKS);
            wait_for_teams();
        }
    }
}

void main() {
    uvec2 corner;
    if (!find_tile(corner)) return;
    // One pass, unless the driver runs fewer subgroups than there are blocks.
    for (uint first = 0u; first < BLOCKS; first += gl_NumSubgroups) {
        uint worker = first + gl_SubgroupID;
        seat = uvec2(worker % BLOCKS / COLUMNS * BLOCK_M, worker % COLUMNS * BLOCK_N);
        team = worker / BLOCKS % running_teams();
        [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
            [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = SumMatrix(Sum)(0);
        }
        multiply_tile(corner);
        if (OPERAND_CELLS > 0u) barrier();
        store_block(corner + seat, worker);
        barrier();
    }
}
