// The lane whose value a broadcast, a shuffle or a quad operation fetches. It may be one that does not run.
uint source_lane() {
    if (OP == BROADCAST) return 2u;
    if (OP == BROADCAST_FIRST) return subgroupBroadcastFirst(lane);
    if (OP == SHUFFLE) return (3u * lane + 1u) % lanes;
    if (OP == SHUFFLE_XOR) return lane ^ 2u;
    if (OP == SHUFFLE_UP) return lane - 1u;
    if (OP == SHUFFLE_DOWN) return lane + 1u;
    if (OP == QUAD_BROADCAST) return lane & ~3u | 2u;
    if (OP == QUAD_HORIZONTAL) return lane ^ 1u;
    if (OP == QUAD_VERTICAL) return lane ^ 2u;
    if (OP == QUAD_DIAGONAL) return lane ^ 3u;
    return lane;
}
