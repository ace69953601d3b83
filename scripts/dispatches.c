// For capture_check.py: `dispatches SPIRV MODE BATCH TOTAL STEPS` makes TOTAL dispatches, BATCH to a submission.
// MODE is `once` or `reusable` for a command buffer that is recorded anew each time, and `again` for one that is not.
// After a tenth of them as a warm-up, it prints the µs that the rest took each, and the KiB by which its memory grew.

#include "system.h"

int printf(const char *, ...), sscanf(const char *, const char *, ...), atoi(const char *);
int clock_gettime(int, long *);

static double microseconds(void) {
    long now[2];
    clock_gettime(1, now);
    return now[0] * 1e6 + now[1] / 1e3;
}

static long resident_kib(void) {
    char text[128] = "";
    long pages = 0;
    int file = open("/proc/self/statm", 0);
    if (read(file, text, sizeof text - 1) > 0) sscanf(text, "%*d %ld", &pages);
    close(file);
    return 4 * pages;
}

#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define MADE(Kind, name, type, ...) \
    Vk##Kind name; \
    if (vkCreate##Kind(device, &(Vk##Kind##CreateInfo){TYPE(type##_CREATE_INFO), __VA_ARGS__}, 0, &name)) abort()

int main(int count, char **arguments) {
    static uint32_t code[1 << 14];
    size_t code_bytes = read(open(arguments[1], 0), code, sizeof code);
    bool is_once = !strcmp(arguments[2], "once"), is_again = !strcmp(arguments[2], "again");
    uint32_t batch = atoi(arguments[3]), total = atoi(arguments[4]), steps = atoi(arguments[5]), one = 1;

    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = 1 << 22 | 1 << 12};
    if (vkCreateInstance(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), 0, 0, &application}, 0, &instance))
        abort();
    vkEnumeratePhysicalDevices(instance, &one, &physical);
    VkDeviceQueueCreateInfo queues = {TYPE(DEVICE_QUEUE_CREATE_INFO), 0, 0, 0, 1, &(float){1}};
    if (vkCreateDevice(physical, &(VkDeviceCreateInfo){TYPE(DEVICE_CREATE_INFO), 0, 0, 1, &queues}, 0, &device))
        abort();
    vkGetDeviceQueue(device, 0, 0, &queue);

    MADE(Buffer, buffer, BUFFER, .size = 4096, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties kinds;
    VkDeviceMemory memory;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(physical, &kinds);
    uint32_t kind = 0;
    while (
        !(needs.memoryTypeBits >> kind & kinds.memoryTypes[kind].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        kind++;
    if (vkAllocateMemory(device, &(VkMemoryAllocateInfo){TYPE(MEMORY_ALLOCATE_INFO), 0, needs.size, kind}, 0, &memory))
        abort();
    vkBindBufferMemory(device, buffer, memory, 0);

    VkDescriptorType storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    VkShaderStageFlagBits compute = VK_SHADER_STAGE_COMPUTE_BIT;
    MADE(
        DescriptorSetLayout, bindings, DESCRIPTOR_SET_LAYOUT, 0, 0, 1,
        &(VkDescriptorSetLayoutBinding){0, storage, 1, compute});
    MADE(PipelineLayout, layout, PIPELINE_LAYOUT, 0, 0, 1, &bindings, 1, &(VkPushConstantRange){compute, 0, 8});
    MADE(DescriptorPool, sets, DESCRIPTOR_POOL, 0, 0, 1, 1, &(VkDescriptorPoolSize){storage, 1});
    MADE(ShaderModule, module, SHADER_MODULE, 0, 0, code_bytes, code);
    MADE(CommandPool, pool, COMMAND_POOL, 0);
    MADE(Fence, fence, FENCE, 0);
    VkPipeline pipeline;
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout};
    info.stage =
        (VkPipelineShaderStageCreateInfo){TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), 0, 0, compute, module, "main"};
    if (vkCreateComputePipelines(device, 0, 1, &info, 0, &pipeline)) abort();
    VkDescriptorSet set;
    VkCommandBuffer commands;
    vkAllocateDescriptorSets(
        device, &(VkDescriptorSetAllocateInfo){TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), 0, sets, 1, &bindings}, &set);
    vkAllocateCommandBuffers(
        device, &(VkCommandBufferAllocateInfo){TYPE(COMMAND_BUFFER_ALLOCATE_INFO), 0, pool, 0, 1}, &commands);
    VkDescriptorBufferInfo whole = {buffer, 0, VK_WHOLE_SIZE};
    vkUpdateDescriptorSets(
        device, 1, &(VkWriteDescriptorSet){TYPE(WRITE_DESCRIPTOR_SET), 0, set, 0, 0, 1, storage, 0, &whole}, 0, 0);

    VkMemoryBarrier barrier = {
        TYPE(MEMORY_BARRIER), 0, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    double start = 0;
    long resident = 0;
    for (uint32_t done = 0; done < total + total / 10; done += batch) {
        if (done == total / 10) resident = resident_kib(), start = microseconds();
        if (!done || !is_again) {
            vkResetCommandPool(device, pool, 0);
            vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO), 0, is_once});
            for (uint32_t i = 0; i < batch; i++) {
                vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
                vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, 0);
                vkCmdPushConstants(commands, layout, compute, 0, 8, (uint32_t[]){steps, done + i});
                vkCmdDispatch(commands, 16, 1, 1);
                vkCmdPipelineBarrier(commands, stage, stage, 0, 1, &barrier, 0, 0, 0, 0);
            }
            vkEndCommandBuffer(commands);
        }
        if (vkQueueSubmit(queue, 1, &(VkSubmitInfo){TYPE(SUBMIT_INFO), .commandBufferCount = 1, &commands}, fence))
            abort();
        if (vkWaitForFences(device, 1, &fence, 1, -1)) abort();
        vkResetFences(device, 1, &fence);
    }
    printf("%f %ld\n", (microseconds() - start) / total, resident_kib() - resident);
}
