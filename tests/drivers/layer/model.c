// Plays a command buffer on the modelled GPU: what each step costs, what the cache holds, and when stamps are taken.

// As in uvkbench/engine/timing/caches.py.
enum { LINES_IN_A_LAP = 512 };

static double waves(uint64_t groups, uint64_t at_once) { return (groups + at_once - 1) / at_once; }

static double work_of(const struct step *step) {
    double first = step->push;
    switch (step->kind) {
        case SPIN:
            return first * set.WORK_NS * waves(step->groups, set.CORES);
        case BUSY:
            return first * set.BUSY_NS * waves(step->groups, set.CORES);
        case SWEEP:
            return first * 16 / set.SWEEP_GB_PER_S;
        case CHASE:
            return first * set.CHASE_NS;
        case LAPS:
            return first * set.CACHED_LOAD_NS +
                (gpu.is_cache_empty && first ? LINES_IN_A_LAP * (set.MISSED_LOAD_NS - set.CACHED_LOAD_NS) : 0);
        case EMPTY:
        case WIDTH:
            return 0;
        default:
            return set.KERNEL_US * 1e3 * waves(step->groups, set.KERNEL_GROUPS) *
                (gpu.is_cache_empty ? set.COLD_FACTOR : 1);
    }
}

// RADV invalidates L2 after any write.
static bool empties_cache(const struct step *barrier) {
    VkFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    return IS(CACHE, "radv") && barrier->accesses & writes;
}

static void stamp(const struct step *step, double time) { *step->ticks = time * set.TIMESTAMP_SCALE + 0.5; }

// Stamps are the modelled time plus `offset`. Returns whether the watchdog let every dispatch finish.
static bool play(const struct recording *r, double offset) {
    const VkFlags ALL_STAGES = VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT | VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    // The stamp that the next dispatch overtakes, and the first step since the last dispatch.
    const struct step *overtaken = 0, *waiting = r->steps, *end = r->steps + r->count;
    for (const struct step *step = r->steps; step < end; step++) {
        double start = gpu.time;
        if (step->type == STAMP) {
            stamp(step, start + offset);
            if (IS(TIMESTAMPS, "tiler") || IS(TIMESTAMPS, "late")) overtaken = step;
        } else if (step->type == COPY) {
            work(set.COPY_US * 1e3);
        } else if (step->type == BARRIER) {
            work(set.BARRIER_US * 1e3);
            gpu.is_cache_empty |= empties_cache(step);
            if (IS(TIMESTAMPS, "tiler") && step->stages & ALL_STAGES) overtaken = 0;
        } else {
            work(set.DISPATCH_US * 1e3 + work_of(step));
            if (set.WATCHDOG_MS && gpu.time - start > set.WATCHDOG_MS * 1e6) return 0;
            if (step->kind == SWEEP) gpu.is_cache_empty = !IS(CACHE, "always");
            if (step->kind > WIDTH) gpu.is_cache_empty = 0;
            if (overtaken) stamp(overtaken, MIN(start + set.OVERLAP_US * 1e3, gpu.time) + offset);
            overtaken = 0;
        }
        if (IS(TIMESTAMPS, "shifted") && (step->type == DISPATCH || step + 1 == end))
            for (; waiting <= step; waiting++)
                if (waiting->type == STAMP) stamp(waiting, gpu.time + offset);
    }
    return 1;
}
