// A Vulkan layer that counts and times a program's dispatches, and copies what one of each kernel reads and writes.
// It only records. spool.py reads what it leaves, and docs/architecture.md says how the parts fit.

#include "system.h"
#include "records.h"

// Set if a command has no stand-in, so that no twin could be whole.
static bool has_unknown_commands;

#include "device.c"
#include "spool.c"
#include "resources.c"
#include "descriptors.c"
#include "shaders.c"
#include "samples.c"
#include "probes.c"
#include "recordings.c"
#include "commands.c"

// These functions are looked up while the instance is being made. Later the loader would give the topmost layer's.
// clang-format off
#define INSTANCE_CALLS(X) \
    X(DestroyInstance,) X(GetPhysicalDeviceProperties,) X(GetPhysicalDeviceMemoryProperties,) \
    X(GetPhysicalDeviceQueueFamilyProperties,) DEBUG_HOOKS(X)
// clang-format on

struct instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr next_function;
    INSTANCE_CALLS(DECLARE)
};

// Moves the chain on, as each layer must before it calls the next.
static struct layer_link *take_link(const void *info, VkStructureType type) {
    struct layer_create_info *found = (void *)chained(info, type);
    while (found->function) found = (void *)chained(found, type);
    struct layer_link *link = found->link;
    found->link = link->next;
    return link;
}

static VkResult CreateInstance(
    const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *made) {
    PFN_vkGetInstanceProcAddr next = take_link(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)->instance_function;
    VkResult result = ((PFN_vkCreateInstance)next(0, "vkCreateInstance"))(info, allocator, made);
    if (result) return result;
    struct instance *instance = resized(0, sizeof *instance);
    *instance = (struct instance){*made, next};
#define LOAD_FOR_INSTANCE(name, ending) instance->name = (PFN_vk##name##ending)next(*made, "vk" #name #ending);
    INSTANCE_CALLS(LOAD_FOR_INSTANCE)
    add_owner(*made, instance);
    return result;
}

static void DestroyInstance(VkInstance handle, const VkAllocationCallbacks *allocator) {
    if (!handle) return;
    struct instance *instance = owner_of(handle);
    remove_owner(handle);
    instance->DestroyInstance(handle, allocator);
    free(instance);
}

// An extension's name comes first, since a driver may give a core function that the program's version lacks.
static PFN_vkVoidFunction next_under_any_name(struct device *d, const char *name) {
    static const char *const ENDINGS[] = {"KHR", "EXT", ""};
    PFN_vkVoidFunction found = 0;
    for (size_t i = 0; i < COUNT(ENDINGS) && !found; i++) {
        char whole[96];
        snprintf(whole, sizeof whole, "vk%s%s", name, ENDINGS[i]);
        found = d->next_function(d->handle, whole);
    }
    return found;
}

static void note_features(struct device *d, const VkDeviceCreateInfo *info) {
    const VkPhysicalDeviceFeatures2 *features = CHAINED(info, PHYSICAL_DEVICE_FEATURES_2);
    const VkPhysicalDeviceFeatures *enabled = features ? &features->features : info->pEnabledFeatures;
    d->robust = enabled && enabled->robustBufferAccess;
    const VkPhysicalDeviceVulkan12Features *core = CHAINED(info, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    const VkPhysicalDeviceImagelessFramebufferFeatures *imageless =
        CHAINED(info, PHYSICAL_DEVICE_IMAGELESS_FRAMEBUFFER_FEATURES);
    d->has_imageless_framebuffers =
        (core && core->imagelessFramebuffer) || (imageless && imageless->imagelessFramebuffer);
    const VkPhysicalDeviceNestedCommandBufferFeaturesEXT *nested =
        CHAINED(info, PHYSICAL_DEVICE_NESTED_COMMAND_BUFFER_FEATURES_EXT);
    d->forbids_twins = nested && nested->nestedCommandBuffer && !nested->nestedCommandBufferSimultaneousUse;
}

static VkResult CreateDevice(
    VkPhysicalDevice physical, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *allocator, VkDevice *made) {
    struct instance *instance = owner_of(physical);
    struct layer_link link = *take_link(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)link.instance_function(instance->handle, "vkCreateDevice");
    VkResult result = create(physical, info, allocator, made);
    if (result) return result;
    struct device *d = resized(0, sizeof *d);
    d->handle = *made, d->next_function = link.device_function;
#define LOAD(name, ending) d->name = (PFN_vk##name##ending)next_under_any_name(d, #name);
    HOOKS(LOAD)
    CALLS(LOAD)
#define INHERIT(name, ending) \
    if (!d->name) d->name = instance->name;
    DEBUG_HOOKS(INHERIT)
    VkPhysicalDeviceProperties properties;
    uint32_t families = MOST_FAMILIES;
    instance->GetPhysicalDeviceProperties(physical, &properties);
    instance->GetPhysicalDeviceMemoryProperties(physical, &d->memory);
    instance->GetPhysicalDeviceQueueFamilyProperties(physical, &families, 0);
    families = MIN(families, MOST_FAMILIES);
    instance->GetPhysicalDeviceQueueFamilyProperties(physical, &families, d->families);
    d->tick_nanoseconds = properties.limits.timestampPeriod;
    note_features(d, info);
    d->progress = resized(0, MOST_TALLIES * sizeof *d->progress);
    d->probes = resized(0, MOST_PROBES * sizeof *d->probes);
    open_spool(d, properties.deviceName);
    add_owner(*made, d);
    return result;
}

static void DestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    if (!handle) return;
    struct device *d = owner_of(handle);
    for (size_t i = 0; i < BUCKETS; i++)
        while (d->buckets[i]) drop(d, d->buckets[i]->data);
    free_staging(d, &d->ticks);
    if (d->queries) d->DestroyQueryPool(handle, d->queries, 0);
    if (d->tallies) munmap(d->tallies, MOST_TALLIES * sizeof *d->tallies);
    remove_owner(handle);
    d->DestroyDevice(handle, allocator);
    free(d->progress), free(d->probes), free(d);
}

static PFN_vkVoidFunction hook_named(const char *name) {
// A hook whose type is not Vulkan's does not compile.
#define ENTRY(name, ending) {"vk" #name, (PFN_vkVoidFunction) _Generic(name, PFN_vk##name##ending: name)},
    static const struct {
        const char *name;
        PFN_vkVoidFunction hook;
    } TABLE[] = {HOOKS(ENTRY)};
    for (size_t i = 0; i < COUNT(TABLE); i++) {
        size_t length = strlen(TABLE[i].name);
        if (strncmp(name, TABLE[i].name, length)) continue;
        if (!name[length] || !strcmp(name + length, "KHR") || !strcmp(name + length, "EXT")) return TABLE[i].hook;
    }
    return 0;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (PFN_vkVoidFunction)GetDeviceProcAddr;
    struct device *d = owner_of(handle);
    PFN_vkVoidFunction next = d->next_function(handle, name), hook = hook_named(name);
    if (!next || (!d->tallies && hook != (PFN_vkVoidFunction)DestroyDevice)) return next;
    return hook ? hook : strncmp(name, "vkCmd", 5) ? next : stand_in_for(d, name, next);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance handle, const char *name) {
#define OWN(function) \
    if (!strcmp(name, "vk" #function)) return (PFN_vkVoidFunction)function;
    OWN(GetInstanceProcAddr)
    OWN(GetDeviceProcAddr)
    OWN(CreateInstance)
    OWN(DestroyInstance)
    OWN(CreateDevice)
    struct owner *owner = handle ? owner_with(*(void **)handle) : 0;
    PFN_vkVoidFunction next = owner ? ((struct instance *)owner->data)->next_function(handle, name) : 0;
    if (next) {
#define OWN_DEBUG(function, ending) \
    if (!strcmp(name, "vk" #function #ending)) return (PFN_vkVoidFunction)function;
        DEBUG_HOOKS(OWN_DEBUG)
    }
    return next;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(struct layer_interface *interface) {
    if (interface->version < 2) return VK_ERROR_INITIALIZATION_FAILED;
    interface->version = 2;
    interface->instance_function = GetInstanceProcAddr, interface->device_function = GetDeviceProcAddr;
    interface->physical_device_function = 0;
    return VK_SUCCESS;
}
