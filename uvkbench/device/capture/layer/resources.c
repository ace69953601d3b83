// Buffers, images, their views and samplers. Those that a shader can reach are made so that they can be copied from.

struct buffer {
    uint64_t size, memory, start;
    bool can_be_copied;
};

// What a descriptor holds. `handle` is a buffer or an image view. `detail` is a texel buffer's format or a layout.
struct slot {
    uint64_t handle, sampler, offset, size;
    uint32_t type, detail;
};

// The planes of an image have one layout between them, unless it is disjoint.
struct image_view {
    struct resource shown;
    VkImageAspectFlags aspect_with_layout;
    enum lack lack;
};

struct buffer_infos {
    VkBufferCreateInfo info;
    VkBufferUsageFlags2CreateInfoKHR usage;
};

static const VkBufferCreateInfo *copyable_buffer(const VkBufferCreateInfo *info, struct buffer_infos *room) {
    const VkBufferUsageFlags2CreateInfoKHR *usage = CHAINED(info, BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR);
    VkBufferUsageFlags reached = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
        VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
        VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;
    // Only the first link of a chain can be replaced without knowing the others' sizes.
    if (!((usage ? usage->usage : info->usage) & reached) || (usage && usage != info->pNext)) return info;
    room->info = *info;
    if (usage) {
        room->usage = *usage;
        room->usage.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
        room->info.pNext = &room->usage;
    } else {
        room->info.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    }
    return &room->info;
}

static uint32_t texel_bytes(struct device *d, VkFormat format) {
    return (uint32_t)format < FORMATS ? d->settings.texel_bytes[format] : 0;
}

static const struct planar *planes_of(struct device *d, VkFormat format) {
    for (const struct planar *one = d->settings.planar; one->format; one++)
        if (one->format == format) return one;
    return 0;
}

// An image must stay as it is if another process, a swapchain or a framebuffer may state its usage too.
static const VkImageCreateInfo *copyable_image(
    struct device *d, const VkImageCreateInfo *info, VkImageCreateInfo *room) {
    const VkExternalMemoryImageCreateInfo *shared = CHAINED(info, EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    bool is_stated = (shared && shared->handleTypes) || CHAINED(info, IMAGE_SWAPCHAIN_CREATE_INFO_KHR) ||
        (d->has_imageless_framebuffers &&
         info->usage & (VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT));
    bool is_reached = info->usage & (VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT);
    if (is_stated || !is_reached || !(texel_bytes(d, info->format) || planes_of(d, info->format)) ||
        info->tiling > VK_IMAGE_TILING_LINEAR || info->samples != VK_SAMPLE_COUNT_1_BIT)
        return info;
    *room = *info;
    room->usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    return room;
}

CREATE_WITH(Buffer, struct buffer_infos, copyable_buffer(info, &room)) {
    const VkBufferUsageFlags2CreateInfoKHR *usage = CHAINED(info, BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR);
    struct buffer *buffer = ADD(BUFFER, handle, sizeof *buffer, 0);
    buffer->size = info->size;
    buffer->can_be_copied = (usage ? usage->usage : info->usage) & VK_BUFFER_USAGE_TRANSFER_SRC_BIT &&
        !(info->flags & VK_BUFFER_CREATE_PROTECTED_BIT);
    // The layer does not follow sparse bindings, so the buffer's own handle stands for its memory.
    if (info->flags & VK_BUFFER_CREATE_SPARSE_BINDING_BIT) buffer->memory = (uint64_t)handle;
}

static void GetDeviceBufferMemoryRequirements(
    VkDevice device, const VkDeviceBufferMemoryRequirements *asked, VkMemoryRequirements2 *needs) {
    struct buffer_infos room;
    VkDeviceBufferMemoryRequirements ours = {asked->sType, asked->pNext, copyable_buffer(asked->pCreateInfo, &room)};
    ((struct device *)owner_of(device))->GetDeviceBufferMemoryRequirements(device, &ours, needs);
}

static void GetDeviceImageMemoryRequirements(
    VkDevice device, const VkDeviceImageMemoryRequirements *asked, VkMemoryRequirements2 *needs) {
    struct device *d = owner_of(device);
    VkImageCreateInfo room;
    VkDeviceImageMemoryRequirements ours = *asked;
    ours.pCreateInfo = copyable_image(d, asked->pCreateInfo, &room);
    d->GetDeviceImageMemoryRequirements(device, &ours, needs);
}

static void note_memory(struct device *d, VkBuffer handle, VkDeviceMemory memory, VkDeviceSize start) {
    LOCK(d);
    struct buffer *buffer = FIND(BUFFER, handle);
    if (buffer) buffer->memory = (uint64_t)memory, buffer->start = start;
}

static VkResult BindBufferMemory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize start) {
    struct device *d = owner_of(device);
    note_memory(d, buffer, memory, start);
    return d->BindBufferMemory(device, buffer, memory, start);
}

static VkResult BindBufferMemory2(VkDevice device, uint32_t count, const VkBindBufferMemoryInfo *infos) {
    struct device *d = owner_of(device);
    for (uint32_t i = 0; i < count; i++) note_memory(d, infos[i].buffer, infos[i].memory, infos[i].memoryOffset);
    return d->BindBufferMemory2(device, count, infos);
}

static struct slot buffer_range(struct device *d, VkBuffer handle, uint64_t offset, uint64_t size) {
    struct buffer *buffer = size == VK_WHOLE_SIZE ? FIND(BUFFER, handle) : 0;
    return (struct slot){(uint64_t)handle, .offset = offset, .size = buffer ? buffer->size - offset : size};
}

CREATE(BufferView) {
    struct slot *view = ADD(BUFFER_VIEW, handle, sizeof *view, 0);
    *view = buffer_range(d, info->buffer, info->offset, info->range);
    view->detail = info->format;
}

CREATE_WITH(Image, VkImageCreateInfo, copyable_image(d, info, &room)) {
    *(VkImageCreateInfo *)ADD(IMAGE, handle, sizeof *info, 0) = *info;
}

static VkExtent3D extent_at(const uint32_t *sides, uint32_t level) {
    return (VkExtent3D){MAX(sides[0] >> level, 1), MAX(sides[1] >> level, 1), MAX(sides[2] >> level, 1)};
}

static uint64_t level_bytes(struct device *d, const struct resource *image, uint32_t level) {
    VkExtent3D extent = extent_at(image->extent, level);
    return (uint64_t)texel_bytes(d, image->format) * extent.width * extent.height * extent.depth * image->layers;
}

CREATE(ImageView) {
    struct image_view *view = ADD(IMAGE_VIEW, handle, sizeof *view, 0);
    const VkImageCreateInfo *whole = FIND(IMAGE, info->image);
    // A swapchain's images are not made by vkCreateImage.
    if (!whole) {
        view->lack = CLOSED_IMAGE;
        return;
    }
    VkImageSubresourceRange range = info->subresourceRange;
    VkExtent3D extent = extent_at(&whole->extent.width, range.baseMipLevel);
    const struct planar *planes = range.aspectMask == VK_IMAGE_ASPECT_COLOR_BIT ? 0 : planes_of(d, whole->format);
    if (planes && range.aspectMask != VK_IMAGE_ASPECT_PLANE_0_BIT)
        extent.width >>= planes->width_halvings, extent.height >>= planes->height_halvings;
    bool is_disjoint = whole->flags & VK_IMAGE_CREATE_DISJOINT_BIT;
    view->aspect_with_layout = is_disjoint ? range.aspectMask : VK_IMAGE_ASPECT_COLOR_BIT;
    view->shown = (struct resource){
        .format = info->format,
        .holder = (uint64_t)info->image,
        .view_type = info->viewType,
        .aspect = range.aspectMask,
        .extent = {extent.width, extent.height, extent.depth},
        .first_level = range.baseMipLevel,
        .levels = MIN(range.levelCount, whole->mipLevels - range.baseMipLevel),
        .first_layer = range.baseArrayLayer,
        .layers = MIN(range.layerCount, whole->arrayLayers - range.baseArrayLayer),
        .components = {info->components.r, info->components.g, info->components.b, info->components.a},
    };
    for (uint32_t level = 0; level < view->shown.levels; level++)
        view->shown.size += level_bytes(d, &view->shown, level);
    bool is_slice = whole->imageType == VK_IMAGE_TYPE_3D && info->viewType != VK_IMAGE_VIEW_TYPE_3D;
    bool is_colour =
        range.aspectMask == VK_IMAGE_ASPECT_COLOR_BIT && texel_bytes(d, info->format) == texel_bytes(d, whole->format);
    if (!view->shown.size || !(is_colour || planes) || is_slice || whole->samples != VK_SAMPLE_COUNT_1_BIT)
        view->lack = OTHER_IMAGE;
    else if (!(whole->usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT) || whole->flags & VK_IMAGE_CREATE_PROTECTED_BIT)
        view->lack = CLOSED_IMAGE;
}

CREATE(Sampler) {
    const VkSamplerReductionModeCreateInfo *reduction = CHAINED(info, SAMPLER_REDUCTION_MODE_CREATE_INFO);
    *(struct sampling *)ADD(SAMPLER, handle, sizeof(struct sampling), 0) = (struct sampling){
        1,
        info->magFilter,
        info->minFilter,
        info->mipmapMode,
        {info->addressModeU, info->addressModeV, info->addressModeW},
        info->borderColor,
        info->unnormalizedCoordinates,
        info->compareEnable || (info->anisotropyEnable && info->maxAnisotropy > 1) || info->mipLodBias ||
            (reduction && reduction->reductionMode) || CHAINED(info, SAMPLER_YCBCR_CONVERSION_INFO),
        info->minLod,
        info->maxLod,
    };
}

DESTROY(Buffer, VkBuffer, BUFFER)
DESTROY(BufferView, VkBufferView, BUFFER_VIEW)
DESTROY(Image, VkImage, IMAGE)
DESTROY(ImageView, VkImageView, IMAGE_VIEW)
DESTROY(Sampler, VkSampler, SAMPLER)
