// Splits a tile among subgroups, which each sum BLOCK_M × BLOCK_N results as cooperative matrices of the device's
// SHAPE_M × SHAPE_N × SHAPE_K, and stores them. The includer includes cells.glsl, defines OPERAND_CELLS as the part of
// `cells` that it uses, and adds the tile's products to `sums` in this function:
void multiply_tile(uvec2 corner);

layout(constant_id = 6) const uint BLOCK_M = 32u;
layout(constant_id = 7) const uint BLOCK_N = 32u;
layout(binding = 2) writeonly buffer C { uint c[]; };
layout(binding = 2) writeonly buffer CVectors { uvec4 c_vectors[]; };

const uint DOWN = BLOCK_M / SHAPE_M;
const uint ACROSS = BLOCK_N / SHAPE_N;
const uint COLUMNS = TILE_N / BLOCK_N;
const uint BLOCKS = TILE_M / BLOCK_M * COLUMNS;

// NVIDIA's coopMatStore writes single words, which costs a sixth of a large product's time. So sums go through shared
// memory, a matrix at a time, and leave it as rows of vectors. That also lets them be cut at an edge.
const uint SPILL_WIDTH = SHAPE_N / 4u;
const uint SPILL_PITCH = PITCH(SPILL_WIDTH);
const uint SPILL_CELLS = BLOCKS * SHAPE_M * SPILL_PITCH;
// The sums take the operands' place. Memory of their own would leave room for fewer workgroups.
shared Cell cells[SPILL_CELLS > OPERAND_CELLS ? SPILL_CELLS : OPERAND_CELLS];

// The first row and column of this subgroup's block within the tile.
uvec2 seat;
SumMatrix(Sum) sums[DOWN][ACROSS];

void store_vector(uvec2 place, uvec4 vector) {
    uint index = place.x * n + place.y;
    if (place.x >= m || place.y >= n) return;
    if (n % 4u == 0u) {
        c_vectors[index / 4u] = vector;
    } else {
        for (uint i = 0u; i < min(4u, n - place.y); ++i) c[index + i] = vector[i];
    }
}

void store_spilled(uvec2 first, uint start) {
    for (uint done = 0u; done < SHAPE_M * SPILL_WIDTH; done += gl_SubgroupSize) {
        uint row = (done + gl_SubgroupInvocationID) / SPILL_WIDTH;
        uint column = (done + gl_SubgroupInvocationID) % SPILL_WIDTH;
        uint index = start + row * SPILL_PITCH + column * CELLS_PER_VECTOR;
        if (row < SHAPE_M) store_vector(first + uvec2(row, 4u * column), GET_VECTOR(cells, index));
    }
}

void store_block(uvec2 first, uint block) {
    uint start = block * SHAPE_M * SPILL_PITCH;
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
            coopMatStore(SumMatrix(Result)(sums[i][j]), cells, start, SPILL_PITCH, ROW_MAJOR);
            subgroupBarrier();
            store_spilled(first + uvec2(i * SHAPE_M, j * SHAPE_N), start);
            subgroupBarrier();
        }
    }
}

void main() {
    uvec2 corner;
    if (!find_tile(corner)) return;
    // One pass, unless the driver runs fewer subgroups than there are blocks.
    for (uint first = 0u; first < BLOCKS; first += gl_NumSubgroups) {
        uint block = first + gl_SubgroupID;
        seat = uvec2(block % BLOCKS / COLUMNS * BLOCK_M, block % COLUMNS * BLOCK_N);
        [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
            [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = SumMatrix(Sum)(0);
        }
        multiply_tile(corner);
        if (OPERAND_CELLS > 0u) barrier();
        if (block < BLOCKS) store_block(corner + seat, block);
        barrier();
    }
}
