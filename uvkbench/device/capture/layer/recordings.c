// Command buffers, and their submission.
//
// One that is submitted once gets its probes in place. One that may be submitted again would pay for them every time,
// so it is left as it is, and two twins are recorded beside it. A submission then takes whichever it has use for.

enum { PLAIN, TIMED, COPIED, TRACKS };
enum { MOST_SETS = 32, MOST_DYNAMIC = 32 };
// Once unused twins add up to MOST_WASTE with no new kernel in between, a pool's command buffers are assumed to be
// submitted only once. One with no dispatch counts for little, since programs upload their data with many of those.
enum { MOST_WASTE = 1024, WASTE_WITH_DISPATCHES = 64 };

struct pool {
    struct device *device;
    VkCommandPool handle;
    uint32_t timestamp_bits;
    bool computes, is_protected;
    uint64_t waste;
};

// `position` is the number of dispatches before the probe's.
struct stop {
    struct probe *probe;
    uint64_t position;
};

struct track {
    VkCommandBuffer handle;
    LIST(struct stop) stops;
};

// `tallies` has an entry for each dispatch. `uses` counts submissions, and `timing` those after the warm-up.
struct recording {
    struct pool *pool;
    VkCommandBufferLevel level;
    bool is_reusable, is_twinned, is_open;
    // Whether one of its kernels was due to be timed when it was recorded.
    bool is_due;
    uint64_t serial, uses;
    struct schedule timing;
    struct track tracks[TRACKS];
    LIST(uint16_t) tallies;

    struct shader *shader;
    struct set *sets[MOST_SETS], *pushed;
    uint32_t dynamic_offsets[MOST_SETS][MOST_DYNAMIC];
    uint8_t push[MOST_PUSH];
};

#define EACH_TRACK(track, recording) \
    for (struct track *track = (recording)->tracks; track < (recording)->tracks + TRACKS; track++) \
        if (track->handle)

static void empty_track(struct recording *recording, struct track *track) {
    struct device *d = recording->pool->device;
    for (size_t i = 0; i < track->stops.count; i++) {
        struct probe *probe = track->stops.items[i].probe;
        if (probe->borrower == recording) probe->borrower = 0;
        if (probe->owner == track) free_probe(d, probe);
    }
    track->stops.count = 0;
    if (track == &recording->tracks[PLAIN] || !track->handle) return;
    d->FreeCommandBuffers(d->handle, recording->pool->handle, 1, &track->handle);
    track->handle = 0;
}

static void clear(struct recording *recording) {
    if (!recording) return;
    struct pool *pool = recording->pool;
    uint64_t waste = recording->tallies.count ? WASTE_WITH_DISPATCHES : 1;
    if (recording->is_reusable) pool->waste = recording->uses > 1 ? 0 : pool->waste + waste;
    pool->device->twinned -= recording->is_twinned && recording->is_open;
    EACH_TRACK (track, recording) empty_track(recording, track);
    recording->is_reusable = recording->is_twinned = recording->is_open = recording->is_due = 0;
    recording->uses = recording->tallies.count = 0;
    recording->timing = (struct schedule){0};
    free(recording->pushed);
    recording->shader = 0, recording->pushed = 0;
    memset(recording->sets, 0, sizeof recording->sets);
    memset(recording->push, 0, sizeof recording->push);
}

static void finish_recording(void *data) {
    struct recording *recording = data;
    clear(recording);
    for (int track = 0; track < TRACKS; track++) free(recording->tracks[track].stops.items);
    free(recording->tallies.items);
}

CREATE(CommandPool) {
    VkQueueFamilyProperties *family = &d->families[MIN(info->queueFamilyIndex, MOST_FAMILIES - 1)];
    *(struct pool *)ADD(COMMAND_POOL, handle, sizeof(struct pool), 0) = (struct pool){
        d, handle, family->timestampValidBits, family->queueFlags & VK_QUEUE_COMPUTE_BIT,
        info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT};
}

DESTROY(CommandPool, VkCommandPool, COMMAND_POOL)

static VkResult ResetCommandPool(VkDevice device, VkCommandPool handle, VkCommandPoolResetFlags flags) {
    struct device *d = owner_of(device);
    {
        LOCK(d);
        struct object *pool = object_of(FIND(COMMAND_POOL, handle));
        for (struct object *child = pool->child; child; child = child->sibling) clear((struct recording *)child->data);
    }
    return d->ResetCommandPool(device, handle, flags);
}

static VkResult AllocateCommandBuffers(
    VkDevice device, const VkCommandBufferAllocateInfo *info, VkCommandBuffer *made) {
    struct device *d = owner_of(device);
    VkResult result = d->AllocateCommandBuffers(device, info, made);
    LOCK(d);
    struct pool *pool = FIND(COMMAND_POOL, info->commandPool);
    for (uint32_t i = 0; !result && i < info->commandBufferCount; i++) {
        struct recording *recording = ADD(COMMAND_BUFFER, made[i], sizeof *recording, pool);
        recording->pool = pool, recording->level = info->level, recording->tracks[PLAIN].handle = made[i];
        object_of(recording)->finish = finish_recording;
    }
    return result;
}

static void FreeCommandBuffers(VkDevice device, VkCommandPool pool, uint32_t count, const VkCommandBuffer *handles) {
    struct device *d = owner_of(device);
    {
        LOCK(d);
        for (uint32_t i = 0; i < count; i++) drop(d, FIND(COMMAND_BUFFER, handles[i]));
    }
    d->FreeCommandBuffers(device, pool, count, handles);
}

static VkResult ResetCommandBuffer(VkCommandBuffer handle, VkCommandBufferResetFlags flags) {
    struct device *d = owner_of(handle);
    {
        LOCK(d);
        clear(FIND(COMMAND_BUFFER, handle));
    }
    return d->ResetCommandBuffer(handle, flags);
}

static void begin_twin(
    struct device *d, struct recording *recording, struct track *track, const VkCommandBufferBeginInfo *info) {
    VkCommandBufferAllocateInfo one = {
        VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, 0, recording->pool->handle, recording->level, 1};
    if (d->AllocateCommandBuffers(d->handle, &one, &track->handle)) return;
    // The loader does this for the program's own, and the layers below find their device by it.
    *(void **)track->handle = *(void **)d->handle;
    if (d->BeginCommandBuffer(track->handle, info)) empty_track(recording, track);
}

static VkResult BeginCommandBuffer(VkCommandBuffer handle, const VkCommandBufferBeginInfo *given) {
    struct device *d = owner_of(handle);
    LOCK(d);
    struct recording *recording = FIND(COMMAND_BUFFER, handle);
    struct pool *pool = recording->pool;
    VkCommandBufferBeginInfo info = *given;
    clear(recording);
    bool is_secondary = recording->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY;
    bool only_draws = is_secondary && info.flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT;
    // Probes in place could not tell apart two runs that overlap.
    bool may_overlap = info.flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    recording->serial = ++d->recordings, recording->is_open = 1;
    recording->is_reusable = !(info.flags & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    bool can_twin = !d->forbids_twins && !has_unknown_commands;
    recording->is_twinned = pool->computes && !pool->is_protected && !only_draws &&
        (may_overlap || (can_twin && recording->is_reusable && pool->waste < MOST_WASTE));
    // A primary's twins execute it too.
    if (is_secondary && can_twin) info.flags |= VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    d->twinned += recording->is_twinned;
    for (int track = TIMED; recording->is_twinned && can_twin && track < TRACKS; track++)
        begin_twin(d, recording, &recording->tracks[track], &info);
    return d->BeginCommandBuffer(handle, &info);
}

static VkResult EndCommandBuffer(VkCommandBuffer handle) {
    struct device *d = owner_of(handle);
    struct recording *recording = RECALL(COMMAND_BUFFER, handle);
    for (struct track *twin = &recording->tracks[TIMED]; twin < recording->tracks + TRACKS; twin++) {
        if (!twin->handle) continue;
        bool is_of_use = 0;
        for (size_t i = 0; i < twin->stops.count; i++)
            is_of_use |= twin == &recording->tracks[TIMED] || twin->stops.items[i].probe->sample;
        if (is_of_use && !d->EndCommandBuffer(twin->handle)) continue;
        LOCK(d);
        empty_track(recording, twin);
    }
    if (recording->is_twinned) {
        LOCK(d);
        d->twinned--;
    }
    recording->is_open = 0;
    return d->EndCommandBuffer(handle);
}

// Whether a twin can be used now. With `for_samples`, also whether it would take one that is wanted.
static bool is_ready(struct device *d, struct track *twin, bool for_samples, uint64_t dispatches_before) {
    bool is_of_use = !for_samples;
    for (size_t i = 0; i < twin->stops.count; i++) {
        struct probe *probe = twin->stops.items[i].probe;
        if (probe->is_armed || (probe->owner == twin && probe->borrower)) return 0;
        is_of_use |= probe->sample && d->tallies[probe->tally].state == WANTED &&
            !d->progress[probe->tally].in_flight &&
            dispatches_before + twin->stops.items[i].position >= d->settings.skip;
    }
    return twin->handle && is_of_use;
}

// Counts one use of a command buffer. Its first use is timed only if one of its kernels was due, since otherwise a
// command buffer that is recorded anew for each use would always be timed.
static bool is_to_be_timed(struct device *d, struct recording *recording, uint64_t dispatches_before) {
    bool is_late = dispatches_before + recording->tallies.count > d->settings.skip;
    return is_late && is_due(&recording->timing) && (recording->uses || recording->is_due);
}

static struct track *track_to_use(struct device *d, struct recording *recording, uint64_t dispatches_before) {
    struct track *tracks = recording->tracks;
    bool is_timed = is_to_be_timed(d, recording, dispatches_before);
    if (is_ready(d, &tracks[COPIED], 1, dispatches_before)) return &tracks[COPIED];
    return is_timed && is_ready(d, &tracks[TIMED], 0, 0) ? &tracks[TIMED] : &tracks[PLAIN];
}

static void CmdExecuteCommands(VkCommandBuffer handle, uint32_t count, const VkCommandBuffer *secondaries) {
    struct device *d = owner_of(handle);
    LOCK(d);
    struct recording *primary = FIND(COMMAND_BUFFER, handle);
    for (uint32_t i = 0; i < count; i++) {
        struct recording *secondary = FIND(COMMAND_BUFFER, secondaries[i]);
        uint64_t position = primary->tallies.count;
        struct track *used[TRACKS] = {&secondary->tracks[PLAIN]};
        if (!primary->is_twinned)
            used[PLAIN] = track_to_use(d, secondary, d->submitted + position);
        else
            primary->is_due |= is_to_be_timed(d, secondary, d->submitted + position);
        for (int track = TIMED; track < TRACKS; track++)
            used[track] = is_ready(d, &secondary->tracks[track], 0, 0) ? &secondary->tracks[track] : used[PLAIN];
        EACH_TRACK (track, primary) {
            struct track *inner = used[track - primary->tracks];
            d->CmdExecuteCommands(track->handle, 1, &inner->handle);
            for (size_t j = 0; j < inner->stops.count; j++) {
                struct stop stop = inner->stops.items[j];
                stop.probe->borrower = primary, stop.position += position;
                PUSH(track->stops) = stop;
            }
        }
        for (size_t j = 0; j < secondary->tallies.count; j++) PUSH(primary->tallies) = secondary->tallies.items[j];
        secondary->uses += 1 + primary->is_twinned;
    }
}

// Counts its dispatches, and returns what to submit in its place.
static VkCommandBuffer submitted(struct device *d, VkCommandBuffer handle) {
    struct recording *recording = FIND(COMMAND_BUFFER, handle);
    if (!recording) return handle;
    struct track *track = track_to_use(d, recording, d->submitted);
    for (size_t i = 0; i < track->stops.count; i++)
        arm(d, track->stops.items[i].probe, d->submitted + track->stops.items[i].position >= d->settings.skip);
    for (size_t i = 0; i < recording->tallies.count; i++)
        d->tallies[recording->tallies.items[i]].runs += d->submitted++ >= d->settings.skip;
    recording->uses++;
    return track->handle;
}

// The two kinds of submission differ only in their types and names.
#define SUBMIT(name, Info, count_member, array_member, Item, handle_of_item) \
    static VkResult name(VkQueue queue, uint32_t count, const Info *given, VkFence fence) { \
        struct device *d = owner_of(queue); \
        size_t total = 0; \
        for (uint32_t i = 0; i < count; i++) total += given[i].count_member; \
        Info *infos = resized(0, count * sizeof(Info) + total * sizeof(Item)); \
        Item *item = (Item *)(infos + count); \
        { \
            LOCK(d); \
            harvest(d, 0); \
            for (uint32_t i = 0; i < count; i++) { \
                infos[i] = given[i], infos[i].array_member = item; \
                for (uint32_t j = 0; j < given[i].count_member; j++, item++) { \
                    *item = given[i].array_member[j]; \
                    handle_of_item = submitted(d, handle_of_item); \
                } \
            } \
        } \
        VkResult result = d->name(queue, count, infos, fence); \
        free(infos); \
        return result; \
    }
SUBMIT(QueueSubmit, VkSubmitInfo, commandBufferCount, pCommandBuffers, VkCommandBuffer, *item)
SUBMIT(
    QueueSubmit2, VkSubmitInfo2, commandBufferInfoCount, pCommandBufferInfos, VkCommandBufferSubmitInfo,
    item->commandBuffer)

// Whatever the program has learnt to be finished is saved before it goes on, so that a crash cannot lose it.
#define WAIT(name, parameters, handle, ...) \
    static VkResult name parameters { \
        struct device *d = owner_of(handle); \
        VkResult result = d->name(handle __VA_OPT__(, ) __VA_ARGS__); \
        if (result) return result; \
        LOCK(d); \
        harvest(d, 0); \
        return result; \
    }
WAIT(QueueWaitIdle, (VkQueue queue), queue)
WAIT(DeviceWaitIdle, (VkDevice device), device)
WAIT(
    WaitForFences, (VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout), device,
    count, fences, all, timeout)
WAIT(GetFenceStatus, (VkDevice device, VkFence fence), device, fence)
WAIT(WaitSemaphores, (VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout), device, info, timeout)
WAIT(GetSemaphoreCounterValue, (VkDevice device, VkSemaphore semaphore, uint64_t *value), device, semaphore, value)
