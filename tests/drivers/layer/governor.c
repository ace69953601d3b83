// The modelled GPU's clock, and its time in nanoseconds. All devices of a process share it.

static struct level {
    double megahertz, falls_under, rises_over, patience;
} levels[32];
static int top_level;

static struct gpu {
    // Where its work so far ends, and how much of that time was work.
    double time, busy;
    double window_start, busy_in_window;
    int level, slack_windows;
    bool is_cache_empty;
} gpu;

static void read_levels(void) {
    for (int i = 0; *item(set.LEVELS, 4 * i); top_level = i++) {
        double row[4];
        for (int j = 0; j < 4; j++) row[j] = strtod(item(set.LEVELS, 4 * i + j), 0);
        levels[i] = (struct level){row[0], row[1] / 100, row[2] / 100, row[3]};
        if (set.GOVERNOR_LOAD) levels[i].rises_over = set.GOVERNOR_LOAD, levels[i].falls_under = 0.7;
    }
}

// As a share of the full clock.
static double clock_at(int level) {
    double clock = top_level ? levels[level].megahertz / levels[top_level].megahertz : 1;
    return gpu.busy >= set.CAP_AFTER_S * 1e9 ? MIN(clock, set.CAP) : clock;
}

// As Pixel's "quickstep" does: three levels up at once if the load is nearly full.
static void end_window(void) {
    struct level level = levels[gpu.level];
    double load = gpu.busy_in_window / (set.WINDOW_MS * 1e6);
    gpu.slack_windows = load < level.falls_under ? gpu.slack_windows + 1 : 0;
    if (load > level.rises_over && gpu.level < top_level)
        gpu.level += load > (1 + level.rises_over) / 2 && gpu.level + 3 <= top_level ? 3 : 1;
    else if (gpu.level && gpu.slack_windows >= level.patience)
        gpu.level--, gpu.slack_windows = 0;
    gpu.window_start = gpu.time, gpu.busy_in_window = 0;
}

static double window_end(void) { return gpu.window_start + set.WINDOW_MS * 1e6; }

static void idle_until(double time) {
    if (time - gpu.time >= set.POWER_OFF_MS * 1e6)
        gpu.level = gpu.slack_windows = gpu.busy_in_window = 0, gpu.window_start = time;
    while (window_end() <= time) gpu.time = window_end(), end_window();
    gpu.time = MAX(gpu.time, time);
}

// `cost` is its time at the full clock.
static void work(double cost) {
    for (;;) {
        double clock = clock_at(gpu.level), room = window_end() - gpu.time, taken = MIN(cost / clock, room);
        gpu.time += taken, gpu.busy += taken, gpu.busy_in_window += taken;
        if (taken < room) return;
        cost = MAX(cost - taken * clock, 0);
        end_window();
    }
}
