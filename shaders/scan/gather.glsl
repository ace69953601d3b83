// A one-pass prefix sum for a few tiles. Each tile publishes its own weight (tiles.glsl), and gathers those of all the
// tiles before it. An invocation holds neighbouring vectors, and the scan within a tile is two short steps in shared
// memory.
#include "tiles.glsl"
#define BOARD_BINDING 1
#define GATHERED_BY SUM
#include "gathering.glsl"

// The padding puts neighbouring rows in other banks.
const uint ROWS = (SIZE - 1u) / COLUMNS + 1u, PITCH = COLUMNS + 4u;
shared uint within_row[ROWS * PITCH], before_row[ROWS];

uint own_cell() { return gl_LocalInvocationIndex / COLUMNS * PITCH + gl_LocalInvocationIndex % COLUMNS; }

// Fills both arrays with exclusive sums, which may be read after the next barrier. Returns the tile's weight to the
// invocation that speaks for the tile.
uint scan_tile(uint tile) {
    uint self = gl_LocalInvocationIndex, total = 0u;
    within_row[own_cell()] = held_weight();
    barrier();
    if (self < ROWS) {
        uint sum = 0u;
        [[unroll]] for (uint column = 0u; column < COLUMNS; ++column) {
            if (SIZE % COLUMNS != 0u && self * COLUMNS + column >= SIZE) break;
            uint cell = within_row[self * PITCH + column];
            within_row[self * PITCH + column] = sum;
            sum = add(sum, cell);
        }
        before_row[self] = sum;
    }
    barrier();
    if (speaks_for(tile)) {
        [[unroll]] for (uint row = 0u; row < ROWS; ++row) {
            uint cell = before_row[row];
            before_row[row] = total;
            total = add(total, cell);
        }
    }
    return total;
}

// Loads the invocation's vectors, and returns the weight of all before them. Every invocation calls it, once.
uint hold_and_gather(uint own) {
    uint self = gl_LocalInvocationIndex, tile = own;
    begin_gathering();
    // The loop takes this workgroup's tile, then any tiles that stayed silent, and then its own again. One loop takes
    // them all, so that the same instructions round them.
    [[dont_unroll]] for (bool is_first = true;; is_first = false) {
        hold_ragged(tile * TILE_VECTORS + self * LOADS, 1u);
        if (is_first) find_own_tag(own);
        uint tile_weight = scan_tile(tile);
        if (speaks_for(tile)) hand_in(tile, tile_weight, tile == own);
        uint missing = gather_before(own);
        if (missing == NOBODY && tile == own) break;
        tile = min(missing, own);
    }
    uint before = add(before_row[self / COLUMNS], within_row[own_cell()]);
    return own == 0u ? before : add(workgroup_total(gathered, true), before);
}
