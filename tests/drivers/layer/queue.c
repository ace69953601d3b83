// Submits and waits. Each submission has a real end, until which a wait sleeps, and a modelled one for the governor.

struct submission {
    uint64_t number;
    double real_end, modelled_end;
    bool skips_lavapipe;
};

static uint64_t queue_lock[8];
static struct submission latest;
static int log_file = -1, clock_file = -1;

// The host's modelled time, and the moment at which it was last brought up to date.
static double host_time;
static struct moment {
    unsigned long thread;
    long blockings;
    double real, computed;
} left;

static struct moment this_moment(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct moment){
        pthread_self(), usage.voluntary_switches, now(CLOCK_MONOTONIC), now(CLOCK_THREAD_CPUTIME_ID)};
}

// A thread that has not blocked since it left is charged only its CPU time, so that a busy machine idles no GPU.
static double enter(void) {
    struct moment came = this_moment();
    pthread_mutex_lock(queue_lock);
    bool kept_running = came.thread == left.thread && came.blockings == left.blockings;
    if (left.thread) host_time += kept_running ? came.computed - left.computed : MAX(came.real - left.real, 0);
    return came.real;
}

static void leave(void) {
    left = this_moment();
    pthread_mutex_unlock(queue_lock);
}

static int opened(const char *path, int flags) {
    if (!*path) return -1;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (file < 0) perror(path), abort();
    return file;
}

static void open_files(void) { log_file = opened(set.LOG, O_APPEND), clock_file = opened(set.CLOCK_FILE, 0); }

static void show_clock(double clock) {
    char text[32];
    if (clock_file >= 0) pwrite(clock_file, text, snprintf(text, sizeof text, "%-10.0f\n", clock * set.FULL_CLOCK), 0);
}

static void log_recording(const struct recording *r, double time, double clock, double taken) {
    char *line = calloc(r->count + 8, 16), *end = line;
    end += snprintf(end, 96, "%.0f %.4f %.3f", time, clock, taken / 1e3);
    for (const struct step *step = r->steps; step < r->steps + r->count; step++)
        if (step->type == STAMP || step->type == DISPATCH)
            end += snprintf(end, 16, " %s", step->type == STAMP ? "stamp" : KINDS[step->kind].name);
    *end++ = '\n';
    write(log_file, line, end - line);
    free(line);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
    double came = enter(), real_start = MAX(came + set.LATENCY_US * 1e3, latest.real_end);
    struct device *d = DEVICE_OF(queue);
    idle_until(host_time + set.LATENCY_US * 1e3);
    show_clock(clock_at(gpu.level));
    struct gpu before = gpu;
    bool has_real_work = 0;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < submits[i].commandBufferCount && !d->is_lost; j++) {
            struct recording *r = NOTE(recording, submits[i].pCommandBuffers[j]);
            double start = gpu.time, clock = clock_at(gpu.level);
            d->is_lost = !play(r, real_start - before.time);
            has_real_work |= r->has_real_work;
            if (log_file >= 0) log_recording(r, came, clock, gpu.time - start);
        }
    VkResult result = d->is_lost ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
    if (d->is_lost) {
        gpu = before;
    } else {
        latest = (struct submission){latest.number + 1, real_start + gpu.time - before.time, gpu.time};
        if (has_real_work) d->last_real = latest.number;
        // A fence also stands for all earlier work, so lavapipe signals it while any of that may be running.
        latest.skips_lavapipe = d->last_real <= d->last_awaited;
        if (fence) *NOTE(submission, fence) = latest;
        if (!latest.skips_lavapipe) result = next.QueueSubmit(queue, has_real_work ? count : 0, submits, fence);
    }
    leave();
    return result;
}

static void sleep_until(double time) {
    struct timespec until = {(long)time / 1000000000, (long)time % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, 0) == EINTR) continue;
}

// With no fence it waits for everything.
static VkResult wait_for(VkDevice device, VkQueue queue, VkFence fence, uint64_t timeout) {
    double came = enter(), began = host_time, delay = set.WAKE_US * 1e3;
    struct device *d = queue ? DEVICE_OF(queue) : DEVICE_OF(device);
    struct submission awaited = fence ? *NOTE(submission, fence) : latest;
    leave();
    if (d->is_lost) return VK_ERROR_DEVICE_LOST;
    VkResult result = awaited.real_end + delay > came + timeout ? VK_TIMEOUT : VK_SUCCESS;
    if (timeout) sleep_until(MIN(awaited.real_end + delay, came + timeout));
    if (!fence) result = queue ? next.QueueWaitIdle(queue) : next.DeviceWaitIdle(device);
    if (fence && !result && !awaited.skips_lavapipe) result = next.WaitForFences(device, 1, &fence, 1, timeout);
    pthread_mutex_lock(queue_lock);
    host_time = MAX(host_time, MIN(awaited.modelled_end + delay, result ? began + timeout : 1e300));
    if (!result) d->last_awaited = MAX(d->last_awaited, awaited.number);
    if (!result && awaited.number == latest.number) show_clock(clock_at(0));
    leave();
    return result;
}

// It waits for all of them.
static VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout) {
    VkResult result = VK_SUCCESS;
    for (uint32_t i = 0; i < count && !result; i++) result = wait_for(device, 0, fences[i], timeout);
    return result;
}

static VkResult GetFenceStatus(VkDevice device, VkFence fence) {
    VkResult result = wait_for(device, 0, fence, 0);
    return result == VK_TIMEOUT ? VK_NOT_READY : result;
}

static VkResult QueueWaitIdle(VkQueue queue) { return wait_for(0, queue, 0, ~0ull); }

static VkResult DeviceWaitIdle(VkDevice device) { return wait_for(device, 0, 0, ~0ull); }

static VkResult CreateFence(
    VkDevice device, const VkFenceCreateInfo *info, const VkAllocationCallbacks *allocator, VkFence *made) {
    VkResult result = next.CreateFence(device, info, allocator, made);
    if (!result) *NOTE(submission, *made) = (struct submission){0};
    return result;
}

static VkResult ResetFences(VkDevice device, uint32_t count, const VkFence *fences) {
    for (uint32_t i = 0; i < count; i++) *NOTE(submission, fences[i]) = (struct submission){0};
    return next.ResetFences(device, count, fences);
}
