// A sample is one dispatch's resources, copied on the device before it and after it, and saved once that is done.

// A stretch of a buffer, or the image that the resource numbered `resource` shows, with its places in staging memory.
struct span {
    uint64_t handle, start, size, before_at, after_at;
    uint32_t resource, layout, aspect_with_layout;
    bool is_image, may_change;
};

struct sample {
    struct launch launch;
    LIST(struct resource) resources;
    // For each resource, its span's number, or -1 for a sampler.
    LIST(int) span_numbers;
    LIST(struct span) spans;
    struct staging staging;
};

static void free_staging(struct device *d, struct staging *staging) {
    if (staging->buffer) d->DestroyBuffer(d->handle, staging->buffer, 0);
    if (staging->memory) d->FreeMemory(d->handle, staging->memory, 0);
    d->staging_bytes -= staging->size;
    *staging = (struct staging){0};
}

// In cached memory if there is any, since the host reads all of it.
static bool make_staging(struct device *d, struct staging *staging, uint64_t size) {
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    if (d->staging_bytes + size > d->settings.most_staging_bytes || d->CreateBuffer(d->handle, &info, 0, &buffer))
        return 0;
    *staging = (struct staging){buffer, .size = size};
    d->staging_bytes += size;
    VkMemoryRequirements needs;
    d->GetBufferMemoryRequirements(d->handle, buffer, &needs);
    VkMemoryAllocateInfo wanted = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, 0, needs.size, -1};
    VkMemoryPropertyFlags mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    for (int cached = 0; cached < 2; cached++, mappable |= VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
        for (uint32_t type = d->memory.memoryTypeCount; type--;)
            if (needs.memoryTypeBits >> type & 1 && (d->memory.memoryTypes[type].propertyFlags & mappable) == mappable)
                wanted.memoryTypeIndex = type;
    VkDeviceMemory memory;
    if (wanted.memoryTypeIndex != -1 && !d->AllocateMemory(d->handle, &wanted, 0, &memory)) staging->memory = memory;
    if (staging->memory && !d->BindBufferMemory(d->handle, buffer, memory, 0) &&
        !d->MapMemory(d->handle, memory, 0, VK_WHOLE_SIZE, 0, (void **)&staging->bytes))
        return 1;
    free_staging(d, staging);
    return 0;
}

static void free_sample(struct device *d, struct sample *sample) {
    free_staging(d, &sample->staging);
    free(sample->resources.items), free(sample->span_numbers.items), free(sample->spans.items), free(sample);
}

// Ranges of one buffer that overlap become one span. Those that it swallows are left with no size.
static int add_span(struct sample *sample, struct span span) {
    int number = sample->spans.count;
    for (int i = 0; i < number && !span.is_image; i++) {
        struct span *other = &sample->spans.items[i];
        uint64_t end = span.start + span.size, other_end = other->start + other->size;
        if (other->handle != span.handle || !other->size || other->start >= end || span.start >= other_end) continue;
        span.start = MIN(span.start, other->start), span.size = MAX(end, other_end) - span.start;
        span.may_change |= other->may_change;
        other->size = 0;
        for (size_t j = 0; j < sample->span_numbers.count; j++)
            if (sample->span_numbers.items[j] == i) sample->span_numbers.items[j] = number;
    }
    PUSH(sample->spans) = span;
    return number;
}

// A descriptor that holds nothing valid is left out. Whether the shader needed it is judged later.
static enum lack add_resource(
    struct device *d, struct sample *sample, struct place place, uint32_t element, struct slot slot) {
    struct resource shown = {0};
    struct span span = {.resource = sample->resources.count, .size = slot.size};
    struct sampling *sampling = FIND(SAMPLER, slot.sampler);
    if (slot.type == VK_DESCRIPTOR_TYPE_SAMPLER) {
        if (!sampling) return NO_LACK;
    } else if (is_image_or_sampler(slot.type)) {
        struct image_view *view = FIND(IMAGE_VIEW, slot.handle);
        if (!view || view->lack) return view ? view->lack : NO_LACK;
        if (!FIND(IMAGE, view->shown.holder)) return NO_LACK;
        shown = view->shown;
        span.handle = shown.holder, span.size = shown.size, span.layout = slot.detail, span.is_image = 1;
        span.aspect_with_layout = view->aspect_with_layout;
    } else {
        struct buffer *buffer = FIND(BUFFER, slot.handle);
        if (!buffer || !buffer->memory || slot.offset >= buffer->size) return NO_LACK;
        if (!buffer->can_be_copied) return CLOSED_BUFFER;
        span.handle = slot.handle, span.start = slot.offset, span.size = MIN(slot.size, buffer->size - slot.offset);
        shown = (struct resource){.format = slot.detail, buffer->memory, buffer->start + slot.offset, span.size};
        // From the start of the buffer, until the span's own start is settled.
        shown.at = slot.offset;
    }
    span.may_change = slot.type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER || slot.type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE ||
        slot.type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC || slot.type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
    shown.set = place.set, shown.binding = place.binding, shown.element = element, shown.type = slot.type;
    if (sampling) shown.sampling = *sampling;
    int number = span.size ? add_span(sample, span) : -1;
    PUSH(sample->resources) = shown;
    PUSH(sample->span_numbers) = number;
    return NO_LACK;
}

// Call this once the sample has all its resources. `bytes` is set to the size of their contents.
static enum lack give_room(struct device *d, struct sample *sample, uint64_t *bytes) {
    uint64_t end = 0;
    *bytes = 0;
    for (size_t i = 0; i < sample->spans.count; i++) {
        struct span *span = &sample->spans.items[i];
        // A multiple of every texel's size.
        uint64_t padded = (span->size + 95) / 96 * 96;
        span->before_at = end, span->after_at = end + padded;
        end += padded << span->may_change;
        *bytes += span->size;
    }
    for (size_t i = 0; i < sample->resources.count; i++)
        if (sample->span_numbers.items[i] >= 0)
            sample->resources.items[i].at -= sample->spans.items[sample->span_numbers.items[i]].start;
    if (*bytes > d->settings.most_sample_bytes) return TOO_LARGE;
    return !end || make_staging(d, &sample->staging, end) ? NO_LACK : NO_ROOM;
}

// Everything before it is done and visible, also to the host, before anything after it starts.
static void record_barrier(struct device *d, VkCommandBuffer commands, const VkImageMemoryBarrier *image) {
    VkMemoryBarrier memory = {
        VK_STRUCTURE_TYPE_MEMORY_BARRIER, 0, VK_ACCESS_MEMORY_WRITE_BIT,
        VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    d->CmdPipelineBarrier(commands, all, all | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0, 0, image != 0, image);
}

static void record_image_copy(
    struct device *d, VkCommandBuffer commands, struct sample *sample, struct span *span, uint64_t at) {
    struct resource *image = &sample->resources.items[span->resource];
    bool moves = span->layout != VK_IMAGE_LAYOUT_GENERAL;
    VkImageLayout during = moves ? VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL : VK_IMAGE_LAYOUT_GENERAL;
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT,
        .oldLayout = span->layout,
        .newLayout = during,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = (VkImage)span->handle,
        .subresourceRange =
            {span->aspect_with_layout, image->first_level, image->levels, image->first_layer, image->layers},
    };
    if (moves) record_barrier(d, commands, &barrier);
    for (uint32_t level = 0; level < image->levels; at += level_bytes(d, image, level++)) {
        VkBufferImageCopy region = {
            .bufferOffset = at,
            .imageSubresource = {image->aspect, image->first_level + level, image->first_layer, image->layers},
            .imageExtent = extent_at(image->extent, level),
        };
        d->CmdCopyImageToBuffer(commands, barrier.image, during, sample->staging.buffer, 1, &region);
    }
    barrier.oldLayout = during, barrier.newLayout = span->layout;
    if (moves) record_barrier(d, commands, &barrier);
}

static void record_copies(struct device *d, VkCommandBuffer commands, struct sample *sample, bool after) {
    record_barrier(d, commands, 0);
    for (size_t i = 0; i < sample->spans.count; i++) {
        struct span *span = &sample->spans.items[i];
        VkBufferCopy region = {span->start, after ? span->after_at : span->before_at, span->size};
        if (!span->size || (after && !span->may_change)) continue;
        if (span->is_image)
            record_image_copy(d, commands, sample, span, region.dstOffset);
        else
            d->CmdCopyBuffer(commands, (VkBuffer)span->handle, sample->staging.buffer, 1, &region);
    }
    record_barrier(d, commands, 0);
}

// Its folder gets the tally's number only once it is whole.
static bool save_sample(struct device *d, struct sample *sample, uint32_t tally) {
    PATH(folder, "%s/partial-XXXXXX", d->folder);
    if (!mkdtemp(folder)) return 0;
    for (size_t i = 0; i < sample->spans.count; i++) {
        struct span *span = &sample->spans.items[i];
        char before[DIGEST_BYTES], after[DIGEST_BYTES] = "";
        if (!span->size) continue;
        if (!save_array(d, folder, sample->staging.bytes + span->before_at, span->size, before)) return 0;
        if (span->may_change && !save_array(d, folder, sample->staging.bytes + span->after_at, span->size, after))
            return 0;
        for (size_t j = 0; j < sample->resources.count; j++) {
            if (sample->span_numbers.items[j] != i) continue;
            memcpy(sample->resources.items[j].before, before, DIGEST_BYTES);
            memcpy(sample->resources.items[j].after, after, DIGEST_BYTES);
        }
    }
    PATH(record, "%s/record", folder);
    PATH(whole, "%s/%u", d->folder, tally);
    size_t bytes = sample->resources.count * sizeof(struct resource);
    return write_at(record, 0, &sample->launch, sizeof sample->launch) &&
        write_at(record, sizeof sample->launch, sample->resources.items, bytes) && !rename(folder, whole);
}
