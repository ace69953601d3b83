// Shared memory that holds cooperative matrices is addressed in Cells: 16 bytes, or 8 where an operand's rows are no
// longer than that.
#ifdef NARROW_CELLS
#define Cell uvec2
const uint CELLS_PER_VECTOR = 2u;
#define PUT_VECTOR(cells, index, vector) { cells[index] = vector.xy; cells[(index) + 1u] = vector.zw; }
#define GET_VECTOR(cells, index) uvec4(cells[index], cells[(index) + 1u])
#else
#define Cell uvec4
const uint CELLS_PER_VECTOR = 1u;
#define PUT_VECTOR(cells, index, vector) { cells[index] = vector; }
#define GET_VECTOR(cells, index) cells[index]
#endif
const uint PER_CELL = PER_VECTOR / CELLS_PER_VECTOR;

// With an odd number of vectors from row to row, eight rows in a column fall in different banks.
#define PITCH(vectors) (((vectors) | 1u) * CELLS_PER_VECTOR)
