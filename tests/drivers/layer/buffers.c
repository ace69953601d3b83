// Hides the end of each storage buffer from shaders. lavapipe drops writes past a descriptor's range.

enum { HIDDEN_BYTES = 1024 };

struct buffer {
    VkDeviceSize size;
    // One that is uploaded before it is bound is an input, which has no guard and is left whole.
    bool is_uploaded;
};

static VkResult CreateBuffer(
    VkDevice device, const VkBufferCreateInfo *info, const VkAllocationCallbacks *allocator, VkBuffer *made) {
    VkResult result = next.CreateBuffer(device, info, allocator, made);
    if (!result) *NOTE(buffer, *made) = (struct buffer){info->size};
    return result;
}

static void UpdateDescriptorSets(
    VkDevice device, uint32_t count, const VkWriteDescriptorSet *writes, uint32_t copy_count,
    const VkCopyDescriptorSet *copies) {
    for (uint32_t i = 0; i < count; i++) {
        VkWriteDescriptorSet write = writes[i];
        VkDescriptorBufferInfo parts[write.descriptorCount];
        if (set.DROP_STRAY_WRITES && write.descriptorType == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER) {
            write.pBufferInfo = memcpy(parts, write.pBufferInfo, sizeof parts);
            for (VkDescriptorBufferInfo *part = parts; part < parts + COUNT(parts); part++) {
                struct buffer *buffer = NOTE(buffer, part->buffer);
                if (part->range == VK_WHOLE_SIZE) part->range = buffer->size - part->offset;
                if (part->range > HIDDEN_BYTES && !buffer->is_uploaded) part->range -= HIDDEN_BYTES;
            }
        }
        next.UpdateDescriptorSets(device, 1, &write, 0, 0);
    }
    next.UpdateDescriptorSets(device, 0, 0, copy_count, copies);
}
