// What each descriptor set holds. A set's layout is kept as an empty set, which allocating one copies.

enum { MOST_ELEMENTS = 1024 };

// A binding that has a `lack` has no slots. `first_dynamic` is its place among the set's dynamic offsets.
struct binding {
    uint32_t number, type, count, first_slot, first_dynamic, lack, has_own_samplers;
};

// Its bindings are in order, and its slots follow them. Sets with one `identity` have equal layouts.
struct set {
    uint64_t bytes, identity, slots_at;
    uint32_t binding_count, dynamic_count, is_pushed;
    struct binding bindings[];
};

// `pushed` is the layout of the set that takes push descriptors, or has no bytes.
struct pipeline_layout {
    uint64_t push_bytes;
    struct set pushed;
};

struct template {
    VkPipelineBindPoint bind_point;
    uint32_t count;
    VkDescriptorUpdateTemplateEntry entries[];
};

static struct slot *slots_of(struct set *set) { return (struct slot *)((char *)set + set->slots_at); }

static bool is_dynamic(uint32_t type) {
    return type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC || type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
}

static bool is_image_or_sampler(uint32_t type) { return type <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE; }

static bool is_texel_buffer(uint32_t type) {
    return type == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER || type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
}

static bool is_followed(uint32_t type) { return type <= VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC; }

static struct binding *binding_of(struct set *set, uint32_t number) {
    for (uint32_t i = 0; set && i < set->binding_count; i++)
        if (set->bindings[i].number == number) return &set->bindings[i];
    return 0;
}

// A descriptor that may change or be invalid after it is bound cannot be copied from without risk to the program.
static enum lack lack_of(const VkDescriptorSetLayoutCreateInfo *info, uint32_t index) {
    const VkDescriptorSetLayoutBindingFlagsCreateInfo *flags =
        CHAINED(info, DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
    const VkDescriptorSetLayoutBinding *binding = &info->pBindings[index];
    if (!is_followed(binding->descriptorType)) return OTHER_DESCRIPTOR;
    if (flags && flags->bindingCount &&
        flags->pBindingFlags[index] & ~VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT)
        return BINDLESS;
    return binding->descriptorCount > MOST_ELEMENTS ? TOO_MANY_BINDINGS : NO_LACK;
}

CREATE(DescriptorSetLayout) {
    uint32_t count = info->bindingCount, slots = 0;
    for (uint32_t i = 0; i < count; i++) slots += lack_of(info, i) ? 0 : info->pBindings[i].descriptorCount;
    uint64_t slots_at = (sizeof(struct set) + count * sizeof(struct binding) + 7) & ~7ull;
    uint64_t bytes = slots_at + slots * sizeof(struct slot);
    struct set *set = ADD(DESCRIPTOR_SET_LAYOUT, handle, bytes, 0);
    set->bytes = bytes, set->slots_at = slots_at, set->binding_count = count;
    set->is_pushed = info->flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR;
    for (uint32_t i = 0; i < count; i++) {
        const VkDescriptorSetLayoutBinding *given = &info->pBindings[i];
        struct binding *binding = set->bindings, made = {given->binding, given->descriptorType, given->descriptorCount};
        made.lack = lack_of(info, i);
        set->dynamic_count += is_dynamic(made.type) * made.count;
        for (uint32_t j = 0; j < count; j++) {
            const VkDescriptorSetLayoutBinding *other = &info->pBindings[j];
            if (other->binding >= made.number) continue;
            binding++;
            made.first_slot += lack_of(info, j) ? 0 : other->descriptorCount;
            made.first_dynamic += is_dynamic(other->descriptorType) * other->descriptorCount;
        }
        made.has_own_samplers = made.type <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER && given->pImmutableSamplers;
        for (uint32_t j = 0; made.has_own_samplers && !made.lack && j < made.count; j++)
            slots_of(set)[made.first_slot + j] =
                (struct slot){0, (uint64_t)given->pImmutableSamplers[j], .type = made.type};
        *binding = made;
    }
    set->identity = hashed(0, set, bytes);
}

static uint64_t push_bytes(uint32_t count, const VkPushConstantRange *ranges) {
    for (uint32_t i = 0; i < count; i++)
        if (ranges[i].stageFlags & VK_SHADER_STAGE_COMPUTE_BIT) return ranges[i].offset + ranges[i].size;
    return 0;
}

CREATE(PipelineLayout) {
    struct set *pushed = 0;
    for (uint32_t i = 0; i < info->setLayoutCount; i++) {
        struct set *set = FIND(DESCRIPTOR_SET_LAYOUT, info->pSetLayouts[i]);
        if (set && set->is_pushed) pushed = set;
    }
    struct pipeline_layout *layout = ADD(PIPELINE_LAYOUT, handle, sizeof *layout + (pushed ? pushed->bytes : 0), 0);
    layout->push_bytes = push_bytes(info->pushConstantRangeCount, info->pPushConstantRanges);
    if (pushed) memcpy(&layout->pushed, pushed, pushed->bytes);
}

CREATE(DescriptorPool) { ADD(DESCRIPTOR_POOL, handle, 0, 0); }

CREATE(DescriptorUpdateTemplate) {
    size_t bytes = info->descriptorUpdateEntryCount * sizeof *info->pDescriptorUpdateEntries;
    struct template *template = ADD(DESCRIPTOR_UPDATE_TEMPLATE, handle, sizeof *template + bytes, 0);
    template->bind_point = info->pipelineBindPoint, template->count = info->descriptorUpdateEntryCount;
    memcpy(template->entries, info->pDescriptorUpdateEntries, bytes);
}

static VkResult AllocateDescriptorSets(
    VkDevice device, const VkDescriptorSetAllocateInfo *info, VkDescriptorSet *sets) {
    struct device *d = owner_of(device);
    VkResult result = d->AllocateDescriptorSets(device, info, sets);
    LOCK(d);
    void *pool = FIND(DESCRIPTOR_POOL, info->descriptorPool);
    for (uint32_t i = 0; !result && i < info->descriptorSetCount; i++) {
        struct set *empty = FIND(DESCRIPTOR_SET_LAYOUT, info->pSetLayouts[i]);
        if (empty) memcpy(ADD(DESCRIPTOR_SET, sets[i], empty->bytes, pool), empty, empty->bytes);
    }
    return result;
}

static VkResult FreeDescriptorSets(
    VkDevice device, VkDescriptorPool pool, uint32_t count, const VkDescriptorSet *sets) {
    struct device *d = owner_of(device);
    LOCK(d);
    for (uint32_t i = 0; i < count; i++) drop(d, FIND(DESCRIPTOR_SET, sets[i]));
    return d->FreeDescriptorSets(device, pool, count, sets);
}

static VkResult ResetDescriptorPool(VkDevice device, VkDescriptorPool pool, VkDescriptorPoolResetFlags flags) {
    struct device *d = owner_of(device);
    LOCK(d);
    drop_children(d, FIND(DESCRIPTOR_POOL, pool));
    return d->ResetDescriptorPool(device, pool, flags);
}

// A place in a set, from which a write or a copy runs on through the bindings that follow.
struct cursor {
    struct set *set;
    struct binding *binding;
    uint32_t element;
};

static struct cursor cursor_at(struct set *set, uint32_t binding, uint32_t element) {
    return (struct cursor){set, binding_of(set, binding), element};
}

static struct slot *next_slot(struct cursor *at) {
    while (at->binding && at->element >= at->binding->count) {
        at->element -= at->binding->count;
        if (++at->binding == at->set->bindings + at->set->binding_count) at->binding = 0;
    }
    uint32_t element = at->element++;
    return at->binding && !at->binding->lack ? &slots_of(at->set)[at->binding->first_slot + element] : 0;
}

static void put_next(struct cursor *at, struct slot value) {
    struct slot *slot = next_slot(at);
    if (!slot) return;
    if (at->binding->has_own_samplers) value.sampler = slot->sampler;
    *slot = value;
}

// `data` is what the entry's offset and stride lead into.
static void write_entry(struct device *d, struct set *set, VkDescriptorUpdateTemplateEntry entry, const void *data) {
    struct cursor at = cursor_at(set, entry.dstBinding, entry.dstArrayElement);
    VkDescriptorType type = entry.descriptorType;
    for (uint32_t i = 0; is_followed(type) && i < entry.descriptorCount; i++) {
        const void *given = (const char *)data + entry.offset + i * entry.stride;
        struct slot value = {0};
        if (is_image_or_sampler(type)) {
            const VkDescriptorImageInfo *info = given;
            if (type <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER) value.sampler = (uint64_t)info->sampler;
            struct image_view *view = type == VK_DESCRIPTOR_TYPE_SAMPLER ? 0 : FIND(IMAGE_VIEW, info->imageView);
            if (view) value.handle = (uint64_t)info->imageView, value.size = view->shown.size;
            if (view) value.detail = info->imageLayout;
        } else if (is_texel_buffer(type)) {
            struct slot *view = FIND(BUFFER_VIEW, *(const VkBufferView *)given);
            if (view) value = *view;
        } else {
            const VkDescriptorBufferInfo *info = given;
            value = buffer_range(d, info->buffer, info->offset, info->range);
        }
        value.type = type;
        put_next(&at, value);
    }
}

static void write_descriptors(struct device *d, struct set *set, const VkWriteDescriptorSet *write) {
    VkDescriptorUpdateTemplateEntry entry = {
        write->dstBinding, write->dstArrayElement, write->descriptorCount, write->descriptorType};
    const void *data = write->pBufferInfo;
    entry.stride = sizeof *write->pBufferInfo;
    if (is_image_or_sampler(write->descriptorType)) data = write->pImageInfo, entry.stride = sizeof *write->pImageInfo;
    if (is_texel_buffer(write->descriptorType)) data = write->pTexelBufferView, entry.stride = sizeof(VkBufferView);
    if (data) write_entry(d, set, entry, data);
}

static void write_by_template(struct device *d, struct set *set, struct template *template, const void *data) {
    for (uint32_t i = 0; template && i < template->count; i++) write_entry(d, set, template->entries[i], data);
}

static void UpdateDescriptorSets(
    VkDevice device, uint32_t write_count, const VkWriteDescriptorSet *writes, uint32_t copy_count,
    const VkCopyDescriptorSet *copies) {
    struct device *d = owner_of(device);
    d->UpdateDescriptorSets(device, write_count, writes, copy_count, copies);
    LOCK(d);
    for (uint32_t i = 0; i < write_count; i++) write_descriptors(d, FIND(DESCRIPTOR_SET, writes[i].dstSet), &writes[i]);
    for (const VkCopyDescriptorSet *copy = copies; copy_count--; copy++) {
        struct cursor from = cursor_at(FIND(DESCRIPTOR_SET, copy->srcSet), copy->srcBinding, copy->srcArrayElement);
        struct cursor to = cursor_at(FIND(DESCRIPTOR_SET, copy->dstSet), copy->dstBinding, copy->dstArrayElement);
        for (uint32_t i = 0; i < copy->descriptorCount; i++) {
            struct slot *slot = next_slot(&from);
            put_next(&to, slot ? *slot : (struct slot){0});
        }
    }
}

static void UpdateDescriptorSetWithTemplate(
    VkDevice device, VkDescriptorSet set, VkDescriptorUpdateTemplate template, const void *data) {
    struct device *d = owner_of(device);
    d->UpdateDescriptorSetWithTemplate(device, set, template, data);
    LOCK(d);
    write_by_template(d, FIND(DESCRIPTOR_SET, set), FIND(DESCRIPTOR_UPDATE_TEMPLATE, template), data);
}

DESTROY(DescriptorSetLayout, VkDescriptorSetLayout, DESCRIPTOR_SET_LAYOUT)
DESTROY(PipelineLayout, VkPipelineLayout, PIPELINE_LAYOUT)
DESTROY(DescriptorPool, VkDescriptorPool, DESCRIPTOR_POOL)
DESTROY(DescriptorUpdateTemplate, VkDescriptorUpdateTemplate, DESCRIPTOR_UPDATE_TEMPLATE)
