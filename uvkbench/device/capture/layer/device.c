// What the layer knows of a device, and of the objects that the program has made on it.

// clang-format off
// These act on a device, but belong to an extension of the instance, of which the loader may ask for them.
#define DEBUG_HOOKS(X) \
    X(SetDebugUtilsObjectName, EXT) X(CmdBeginDebugUtilsLabel, EXT) X(CmdEndDebugUtilsLabel, EXT) \
    X(CmdInsertDebugUtilsLabel, EXT)
// The functions that the layer stands in for. Each is also known with the ending KHR or EXT.
#define HOOKS(X) \
    X(DestroyDevice,) DEBUG_HOOKS(X) \
    X(CreateBuffer,) X(DestroyBuffer,) X(BindBufferMemory,) X(BindBufferMemory2,) X(CreateBufferView,) \
    X(DestroyBufferView,) X(CreateImage,) X(DestroyImage,) X(CreateImageView,) X(DestroyImageView,) \
    X(GetDeviceBufferMemoryRequirements,) X(GetDeviceImageMemoryRequirements,) X(CreateSampler,) X(DestroySampler,) \
    X(CreateShaderModule,) X(DestroyShaderModule,) X(CreateComputePipelines,) X(DestroyPipeline,) \
    X(CreateShaders, EXT) X(DestroyShader, EXT) X(CreatePipelineLayout,) X(DestroyPipelineLayout,) \
    X(CreateDescriptorSetLayout,) X(DestroyDescriptorSetLayout,) X(CreateDescriptorPool,) X(ResetDescriptorPool,) \
    X(DestroyDescriptorPool,) X(AllocateDescriptorSets,) X(FreeDescriptorSets,) X(UpdateDescriptorSets,) \
    X(CreateDescriptorUpdateTemplate,) X(DestroyDescriptorUpdateTemplate,) X(UpdateDescriptorSetWithTemplate,) \
    X(CreateCommandPool,) X(ResetCommandPool,) X(DestroyCommandPool,) X(AllocateCommandBuffers,) \
    X(FreeCommandBuffers,) X(BeginCommandBuffer,) X(EndCommandBuffer,) X(ResetCommandBuffer,) \
    X(CmdBindPipeline,) X(CmdBindShaders, EXT) X(CmdBindDescriptorSets,) X(CmdBindDescriptorSets2, KHR) \
    X(CmdPushConstants,) X(CmdPushConstants2, KHR) X(CmdPushDescriptorSet, KHR) X(CmdPushDescriptorSet2, KHR) \
    X(CmdPushDescriptorSetWithTemplate, KHR) X(CmdPushDescriptorSetWithTemplate2, KHR) \
    X(CmdDispatch,) X(CmdDispatchBase,) X(CmdDispatchIndirect,) X(CmdExecuteCommands,) \
    X(QueueSubmit,) X(QueueSubmit2,) X(QueueWaitIdle,) X(DeviceWaitIdle,) X(WaitForFences,) X(GetFenceStatus,) \
    X(WaitSemaphores,) X(GetSemaphoreCounterValue,)
// Those that it only calls.
#define CALLS(X) \
    X(GetBufferMemoryRequirements,) X(AllocateMemory,) X(FreeMemory,) X(MapMemory,) X(CreateQueryPool,) \
    X(DestroyQueryPool,) X(CmdResetQueryPool,) X(CmdWriteTimestamp,) X(CmdCopyQueryPoolResults,) X(CmdFillBuffer,) \
    X(CmdPipelineBarrier,) X(CmdCopyBuffer,) X(CmdCopyImageToBuffer,)
// clang-format on

enum { BUCKETS = 1 << 16, MOST_COMMANDS = 512, MOST_FAMILIES = 32, MOST_PROBES = 4096 };

// Memory that the device writes and the host reads.
struct staging {
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint8_t *bytes;
    uint64_t size;
};

// `data` is a structure that suits the type. A pool is the `parent` of what is allocated from it.
struct object {
    VkObjectType type;
    uint64_t handle;
    struct object *in_bucket, *parent, *child, *sibling, **from_sibling;
    void (*finish)(void *);
    uint64_t data[];
};

struct device {
    VkDevice handle;
    PFN_vkGetDeviceProcAddr next_function;
#define DECLARE(name, ending) PFN_vk##name##ending name;
    HOOKS(DECLARE)
    CALLS(DECLARE)
    // Every other command, by the number of its stand-in.
    PFN_vkVoidFunction commands[MOST_COMMANDS];
    VkPhysicalDeviceMemoryProperties memory;
    VkQueueFamilyProperties families[MOST_FAMILIES];
    float tick_nanoseconds;
    // What the program has enabled. Nesting may come without the simultaneous use that twins need.
    bool robust, has_imageless_framebuffers, forbids_twins;

    struct settings settings;
    char folder[PATH_BYTES];
    // None if there is nowhere to record. The layer then stands in for nothing.
    struct tally *tallies;
    uint32_t tally_count;
    uint16_t tally_by_key[2 * MOST_TALLIES];
    struct progress *progress;
    // Dispatches so far, recordings so far, and the command buffers that are now being recorded with twins.
    uint64_t recorded, submitted, recordings, twinned;

    struct probe *probes, *idle_probes, *armed_probes;
    uint32_t probe_count;
    VkQueryPool queries;
    struct staging ticks;
    uint64_t staging_bytes;

    // It guards all of the above. Zeros are an unlocked pthread_mutex_t.
    uint64_t lock[8];
    struct object *buckets[BUCKETS];
};

static void unlock(struct device **d) { pthread_mutex_unlock((*d)->lock); }
// The lock is held to the end of the block.
#define LOCK(d) __attribute__((cleanup(unlock))) struct device *locked = (pthread_mutex_lock((d)->lock), d)

static void *resized(void *memory, size_t size) {
    if (!(memory = memory ? realloc(memory, size) : calloc(1, size + !size))) abort();
    return memory;
}

// A growing array. PUSH gives the new last item.
#define LIST(type) \
    struct { \
        type *items; \
        size_t count, room; \
    }
#define PUSH(list) \
    (*((list).count == (list).room \
           ? (list).items = resized((list).items, ((list).room = 2 * (list).room + 16) * sizeof *(list).items) \
           : 0, \
       &(list).items[(list).count++]))

// The instances and devices, by the loader's table, whose address starts each of them and all that belongs to them.
// An entry is reused but never freed, so that it can be sought with no lock.
static struct owner {
    struct owner *next;
    void *_Atomic table;
    void *data;
} *_Atomic owners;
static uint64_t owners_lock[8];

static struct owner *owner_with(const void *table) {
    struct owner *owner = owners;
    while (owner && owner->table != table) owner = owner->next;
    return owner;
}

static void *owner_of(const void *handle) { return owner_with(*(void *const *)handle)->data; }

static void add_owner(const void *handle, void *data) {
    pthread_mutex_lock(owners_lock);
    struct owner *owner = owner_with(0);
    if (!owner) {
        (owner = resized(0, sizeof *owner))->next = owners;
        owners = owner;
    }
    owner->data = data;
    owner->table = *(void *const *)handle;
    pthread_mutex_unlock(owners_lock);
}

static void remove_owner(const void *handle) { owner_with(*(void *const *)handle)->table = 0; }

static const void *chained(const void *info, VkStructureType type) {
    const VkBaseInStructure *link = ((const VkBaseInStructure *)info)->pNext;
    while (link && link->sType != type) link = link->pNext;
    return link;
}
#define CHAINED(info, type) chained(info, VK_STRUCTURE_TYPE_##type)

static struct object *object_of(void *data) { return (struct object *)data - 1; }

static struct object **bucket(struct device *d, uint64_t handle) {
    return &d->buckets[handle * 0x9E3779B97F4A7C15 >> 48];
}

// Adds an object, and returns its zeroed data. Two objects may have one handle, and each is then dropped in turn.
static void *add(struct device *d, VkObjectType type, uint64_t handle, size_t size, void *parent) {
    struct object *object = resized(0, sizeof *object + size), **first = bucket(d, handle);
    *object = (struct object){type, handle, *first, parent ? object_of(parent) : 0};
    *first = object;
    if (parent) {
        object->from_sibling = &object->parent->child;
        if ((object->sibling = object->parent->child)) object->sibling->from_sibling = &object->sibling;
        object->parent->child = object;
    }
    return object->data;
}

static void *find(struct device *d, VkObjectType type, uint64_t handle) {
    struct object *object = *bucket(d, handle);
    while (object && (object->handle != handle || object->type != type)) object = object->in_bucket;
    return object ? object->data : 0;
}

// How many objects have been dropped. A thread's cached look-ups stay valid for as long as this is unchanged.
static _Atomic uint64_t drops;

// As `find`, for a caller that does not hold the lock. Recording mostly needs none, since it names few objects.
static void *recall(struct device *d, VkObjectType type, uint64_t handle) {
    static _Thread_local struct memory {
        struct device *device;
        VkObjectType type;
        uint64_t handle, drops;
        void *data;
    } memories[64];
    struct memory *one = &memories[(bucket(d, handle) - d->buckets + type) % COUNT(memories)];
    if (!one->data || one->handle != handle || one->type != type || one->device != d || one->drops != drops) {
        LOCK(d);
        *one = (struct memory){d, type, handle, drops, find(d, type, handle)};
    }
    return one->data;
}

static void drop(struct device *d, void *data);

static void drop_children(struct device *d, void *data) {
    while (data && object_of(data)->child) drop(d, object_of(data)->child->data);
}

static void drop(struct device *d, void *data) {
    if (!data) return;
    struct object *object = object_of(data), **link = bucket(d, object->handle);
    drop_children(d, data);
    if (object->finish) object->finish(data);
    while (*link != object) link = &(*link)->in_bucket;
    *link = object->in_bucket;
    if (object->parent && (*object->from_sibling = object->sibling))
        object->sibling->from_sibling = object->from_sibling;
    drops++;
    free(object);
}

#define ADD(type, handle, size, parent) add(d, VK_OBJECT_TYPE_##type, (uint64_t)(handle), size, parent)
#define FIND(type, handle) find(d, VK_OBJECT_TYPE_##type, (uint64_t)(handle))
#define RECALL(type, handle) recall(d, VK_OBJECT_TYPE_##type, (uint64_t)(handle))

// Defines the hook for vkDestroy`name`.
#define DESTROY(name, Handle, type) \
    static void Destroy##name(VkDevice device, Handle handle, const VkAllocationCallbacks *allocator) { \
        struct device *d = owner_of(device); \
        { \
            LOCK(d); \
            drop(d, FIND(type, handle)); \
        } \
        d->Destroy##name(device, handle, allocator); \
    }

// Defines the hook for vkCreate`name`, and opens the function that notes what it has made. `passed` is the info that
// the driver gets, and may use the variable `room`.
#define CREATE_WITH(name, Room, passed) \
    static void note_##name(struct device *, const Vk##name##CreateInfo *, Vk##name); \
    static VkResult Create##name( \
        VkDevice device, const Vk##name##CreateInfo *info, const VkAllocationCallbacks *allocator, Vk##name *made) { \
        struct device *d = owner_of(device); \
        __attribute__((unused)) Room room; \
        info = passed; \
        VkResult result = d->Create##name(device, info, allocator, made); \
        LOCK(d); \
        if (!result) note_##name(d, info, *made); \
        return result; \
    } \
    static void note_##name(struct device *d, const Vk##name##CreateInfo *info, Vk##name handle)
#define CREATE(name) CREATE_WITH(name, char, info)
