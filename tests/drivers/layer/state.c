// The settings, the functions of the driver below, and the layer's notes on Vulkan's objects.

enum { O_WRONLY = 1, O_APPEND = 02000, EINTR = 4, TIMER_ABSTIME = 1, RUSAGE_THREAD = 1 };
enum { CLOCK_MONOTONIC = 1, CLOCK_THREAD_CPUTIME_ID = 3 };

struct timespec {
    long seconds, nanoseconds;
};

struct rusage {
    long others[16], voluntary_switches, involuntary_switches;
};

double strtod(const char *, char **);
char *strchr(const char *, int);
size_t strcspn(const char *, const char *);
void perror(const char *);
long write(int, const void *, size_t);
int clock_gettime(int, struct timespec *);
int clock_nanosleep(int, int, const struct timespec *, struct timespec *);
int getrusage(int, struct rusage *);
unsigned long pthread_self(void);

// clang-format off
// imitation.py says what each means. One that is not set is 0 or empty.
#define NUMBERS(X) \
    X(LATENCY_US) X(WAKE_US) X(BARRIER_US) X(COPY_US) X(DISPATCH_US) X(CORES) X(WORK_NS) X(BUSY_NS) X(CHASE_NS) \
    X(SWEEP_GB_PER_S) X(CACHED_LOAD_NS) X(MISSED_LOAD_NS) X(KERNEL_US) X(KERNEL_GROUPS) X(COLD_FACTOR) X(HEAP_BYTES) \
    X(WINDOW_MS) X(POWER_OFF_MS) X(FULL_CLOCK) X(OVERLAP_US) X(TIMESTAMP_SCALE) X(CAP) X(CAP_AFTER_S) X(VENDOR) \
    X(STATED_LANES) X(GOVERNOR_LOAD) X(WATCHDOG_MS)
#define TEXTS(X) \
    X(TYPE) X(NAME) X(DRIVER) X(SIZES) X(CACHE) X(TIMESTAMPS) X(LEVELS) X(CLOCK_FILE) X(EXECUTABLES) X(STATISTICS) \
    X(FAIL) X(FAIL_BY) X(LOG)
#define INSTANCE_HOOKS(X) \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2) \
    X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties) \
    X(EnumerateDeviceExtensionProperties) X(CreateDevice)
#define DEVICE_HOOKS(X) \
    X(CreateShaderModule) X(CreateComputePipelines) X(BeginCommandBuffer) \
    X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdDispatchIndirect) X(CmdPipelineBarrier) \
    X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdCopyBufferToImage) X(CmdCopyImageToBuffer) X(CmdWriteTimestamp) \
    X(CreateQueryPool) X(GetQueryPoolResults) X(CreateFence) X(ResetFences) X(QueueSubmit) X(WaitForFences) \
    X(GetFenceStatus) X(QueueWaitIdle) X(DeviceWaitIdle)

#define AS_NUMBER(name) double name;
#define AS_TEXT(name) const char *name;
#define AS_FUNCTION(name) PFN_vk##name name;
static struct { NUMBERS(AS_NUMBER) TEXTS(AS_TEXT) } set;
// The only driver is lavapipe, so one table serves every instance and device.
static struct { INSTANCE_HOOKS(AS_FUNCTION) DEVICE_HOOKS(AS_FUNCTION) } next;
// clang-format on

#define IS(setting, value) !strcmp(set.setting, value)

static const char *variable(const char *name) { return getenv(name) ?: ""; }

static void read_settings(void) {
#define READ_NUMBER(name) set.name = strtod(variable("IMITATE_" #name), 0);
#define READ_TEXT(name) set.name = variable("IMITATE_" #name);
    NUMBERS(READ_NUMBER) TEXTS(READ_TEXT)
}

// Of a list with commas. Past its end an item is empty.
static const char *item(const char *list, int index) {
    while (index--) list = strchr(list, ',') ? strchr(list, ',') + 1 : "";
    return list;
}

static bool lists(const char *list, const char *word) {
    for (; *list; list = item(list, 1))
        if (strcspn(list, ",") == strlen(word) && !strncmp(list, word, strlen(word))) return 1;
    return 0;
}

static void *chained(const void *head, VkStructureType type) {
    VkBaseOutStructure *link = ((VkBaseOutStructure *)head)->pNext;
    while (link && link->sType != type) link = link->pNext;
    return link;
}
#define CHAINED(head, type) chained(head, VK_STRUCTURE_TYPE_##type)

static double now(int clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.seconds * 1e9 + time.nanoseconds;
}

// The note on a handle, which starts as zeros. None is freed: a new object at an old address takes its note over.
static void *note(const void *handle, const char *type, size_t size) {
    static uint64_t lock[8];
    static struct note {
        const void *handle;
        const char *type;
        struct note *next;
        uint64_t data[];
    } *buckets[4093];
    pthread_mutex_lock(lock);
    struct note **place = &buckets[(size_t)handle % COUNT(buckets)];
    while (*place && ((*place)->handle != handle || strcmp((*place)->type, type))) place = &(*place)->next;
    if (!*place) *place = calloc(1, sizeof **place + size), (*place)->handle = handle, (*place)->type = type;
    void *data = (*place)->data;
    pthread_mutex_unlock(lock);
    return data;
}
#define NOTE(type, handle) ((struct type *)note(handle, #type, sizeof(struct type)))

struct device {
    bool is_lost;
    // The last submission that gave lavapipe work, and the last that has been waited for.
    uint64_t last_real, last_awaited;
};

// A device and its queues start with the same pointer, which is the loader's.
#define DEVICE_OF(handle) NOTE(device, *(void **)(handle))
