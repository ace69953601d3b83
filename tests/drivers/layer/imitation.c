// A Vulkan layer for tests, which imitates other drivers on top of lavapipe. It knows only the calls that our back ends
// make. This file is its interface to the loader, and ../imitation.py has its settings.

#include "system.h"

#include "state.c"
#include "identity.c"
#include "pipelines.c"
#include "recording.c"
#include "governor.c"
#include "model.c"
#include "queue.c"

static PFN_vkGetInstanceProcAddr next_instance_function;
static PFN_vkGetDeviceProcAddr next_device_function;

// Moves the chain on, as each layer must before it calls the next.
static struct layer_link *take_link(const void *info, VkStructureType type) {
    struct layer_create_info *found = chained(info, type);
    while (found->function) found = chained(found, type);
    struct layer_link *link = found->link;
    found->link = link->next;
    return link;
}

static VkResult CreateInstance(
    const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *made) {
    if (!next_instance_function) read_settings(), read_levels(), open_files(), show_clock(clock_at(0));
    next_instance_function = take_link(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)->instance_function;
    VkResult result = ((PFN_vkCreateInstance)next_instance_function(0, "vkCreateInstance"))(info, allocator, made);
    if (result) return result;
#define LOAD_FOR_INSTANCE(name) next.name = (PFN_vk##name)next_instance_function(*made, "vk" #name) ?: next.name;
    INSTANCE_HOOKS(LOAD_FOR_INSTANCE)
    return result;
}

static VkResult CreateDevice(
    VkPhysicalDevice physical, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *allocator, VkDevice *made) {
    next_device_function = take_link(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)->device_function;
    VkResult result = create_plain_device(physical, *info, allocator, made);
    if (result) return result;
#define LOAD_FOR_DEVICE(name) next.name = (PFN_vk##name)next_device_function(*made, "vk" #name);
    DEVICE_HOOKS(LOAD_FOR_DEVICE)
    *DEVICE_OF(*made) = (struct device){0};
    return result;
}

// A hook whose type is not Vulkan's does not compile.
#define OWN(function) \
    if (!strcmp(name, "vk" #function)) return (PFN_vkVoidFunction) _Generic(function, PFN_vk##function: function);

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    OWN(GetDeviceProcAddr)
    DEVICE_HOOKS(OWN)
    if (*set.EXECUTABLES) {
        OWN(GetPipelineExecutablePropertiesKHR)
        OWN(GetPipelineExecutableStatisticsKHR)
        OWN(GetPipelineExecutableInternalRepresentationsKHR)
    }
    return next_device_function(device, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name) {
    OWN(GetInstanceProcAddr)
    OWN(GetDeviceProcAddr)
    OWN(CreateInstance)
    INSTANCE_HOOKS(OWN)
    return instance ? next_instance_function(instance, name) : 0;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(struct layer_interface *interface) {
    interface->version = 2;
    interface->instance_function = GetInstanceProcAddr, interface->device_function = GetDeviceProcAddr;
    interface->physical_device_function = 0;
    return VK_SUCCESS;
}
