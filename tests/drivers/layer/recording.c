// Notes the steps of each command buffer. lavapipe gets no timestamp, and no dispatch whose results nobody reads.

struct step {
    enum { DISPATCH, BARRIER, COPY, STAMP } type;
    // Of a dispatch.
    enum kind kind;
    uint32_t push;
    uint64_t groups;
    // Of a barrier: the stages that it waits for, and the source accesses of its global and buffer barriers.
    VkFlags stages, accesses;
    // Of a timestamp.
    uint64_t *ticks;
};

struct recording {
    struct step *steps;
    size_t count, room;
    enum kind bound;
    uint32_t push;
    bool has_real_work;
};

struct queries {
    uint64_t *ticks;
};

static void add_step(VkCommandBuffer commands, struct step step, bool is_real) {
    struct recording *r = NOTE(recording, commands);
    if (r->count == r->room) r->steps = realloc(r->steps, (r->room = 2 * r->room + 16) * sizeof step);
    r->steps[r->count++] = step;
    r->has_real_work |= is_real;
}

// Whatever resets a command buffer, this comes before its next use.
static VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    struct recording *r = NOTE(recording, commands);
    *r = (struct recording){r->steps, .room = r->room};
    return next.BeginCommandBuffer(commands, info);
}

static void CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
    NOTE(recording, commands)->bound = NOTE(shader, pipeline)->kind;
    next.CmdBindPipeline(commands, point, pipeline);
}

static void CmdPushConstants(
    VkCommandBuffer commands, VkPipelineLayout layout, VkFlags stages, uint32_t offset, uint32_t size,
    const void *values) {
    struct recording *r = NOTE(recording, commands);
    if (offset < sizeof r->push) memcpy((char *)&r->push + offset, values, MIN(size, sizeof r->push - offset));
    next.CmdPushConstants(commands, layout, stages, offset, size, values);
}

// Returns whether it is really to run.
static bool add_dispatch(VkCommandBuffer commands, uint64_t groups) {
    struct recording *r = NOTE(recording, commands);
    add_step(commands, (struct step){DISPATCH, r->bound, r->push, groups}, r->bound > EMPTY);
    return r->bound > EMPTY;
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    if (add_dispatch(commands, (uint64_t)x * y * z)) next.CmdDispatch(commands, x, y, z);
}

// Its counts are not known yet, so it costs as much as one workgroup.
static void CmdDispatchIndirect(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset) {
    if (add_dispatch(commands, 1)) next.CmdDispatchIndirect(commands, buffer, offset);
}

static void CmdPipelineBarrier(
    VkCommandBuffer commands, VkFlags after, VkFlags before, VkFlags flags, uint32_t global_count,
    const VkMemoryBarrier *globals, uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
    const VkImageMemoryBarrier *images) {
    struct step step = {BARRIER, .stages = after};
    for (uint32_t i = 0; i < global_count; i++) step.accesses |= globals[i].srcAccessMask;
    for (uint32_t i = 0; i < buffer_count; i++) step.accesses |= buffers[i].srcAccessMask;
    add_step(commands, step, image_count);
    next.CmdPipelineBarrier(
        commands, after, before, flags, global_count, globals, buffer_count, buffers, image_count, images);
}

static void CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t n, const VkBufferCopy *parts) {
    add_step(commands, (struct step){COPY}, 1);
    next.CmdCopyBuffer(commands, from, to, n, parts);
}

static void CmdFillBuffer(VkCommandBuffer commands, VkBuffer to, VkDeviceSize at, VkDeviceSize size, uint32_t word) {
    add_step(commands, (struct step){COPY}, 1);
    next.CmdFillBuffer(commands, to, at, size, word);
}

static void CmdCopyBufferToImage(
    VkCommandBuffer commands, VkBuffer from, VkImage to, VkImageLayout layout, uint32_t n,
    const VkBufferImageCopy *parts) {
    add_step(commands, (struct step){COPY}, 1);
    next.CmdCopyBufferToImage(commands, from, to, layout, n, parts);
}

static void CmdCopyImageToBuffer(
    VkCommandBuffer commands, VkImage from, VkImageLayout layout, VkBuffer to, uint32_t n,
    const VkBufferImageCopy *parts) {
    add_step(commands, (struct step){COPY}, 1);
    next.CmdCopyImageToBuffer(commands, from, layout, to, n, parts);
}

static void CmdWriteTimestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage, VkQueryPool pool, uint32_t n) {
    add_step(commands, (struct step){STAMP, .ticks = NOTE(queries, pool)->ticks + n}, 0);
}

static VkResult CreateQueryPool(
    VkDevice device, const VkQueryPoolCreateInfo *info, const VkAllocationCallbacks *allocator, VkQueryPool *made) {
    VkResult result = next.CreateQueryPool(device, info, allocator, made);
    if (result) return result;
    struct queries *queries = NOTE(queries, *made);
    free(queries->ticks);
    queries->ticks = calloc(info->queryCount, sizeof *queries->ticks);
    return result;
}

// The ticks are known from the submit on. Both back ends ask for 64 bits.
static VkResult GetQueryPoolResults(
    VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count, size_t size, void *results, VkDeviceSize stride,
    VkFlags flags) {
    uint64_t *ticks = NOTE(queries, pool)->ticks + first;
    for (uint32_t i = 0; i < count; i++) memcpy((char *)results + i * stride, ticks + i, sizeof *ticks);
    return DEVICE_OF(device)->is_lost ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
}
