// Shows Mesa's Intel driver a Tiger Lake GPU, and agrees to whatever it asks of the kernel. Debian packages no such
// shim. The device's file is /dev/zero, so that mapped memory is plain memory.
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;

void *dlsym(void *, const char *);
int *__errno_location(void);

// The low 16 bits of the requests in the kernel's drm.h and i915_drm.h.
enum { DRM = 'd' << 8, GET_CAP = 0x0c, GETPARAM = 0x46, GEM_CREATE = 0x5b, CONTEXT_CREATE = 0x6d, QUERY = 0x79 };
enum { SYNCOBJ_CREATE = 0xbf, EINVAL = 22, RTLD_NEXT = -1 };

// libdrm's drmDevice, with its third node for rendering and its bus being PCI.
static char *nodes[] = {"/dev/zero", "/dev/zero", "/dev/zero"};
static struct { uint16_t domain; uint8_t bus, device, function; } place = {0, 0, 2, 0};
static struct { uint16_t vendor, device, subvendor, subdevice; uint8_t revision; } identity = {0x8086, 0x9a49, 0, 0, 1};
static struct {
    char **nodes;
    int available_nodes, bus_type;
    void *place, *identity;
} gpu = {nodes, 1 << 2, 0, &place, &identity};

int drmGetDevices2(uint32_t flags, void **devices, int room) {
    if (devices && room) *devices = &gpu;
    return 1;
}

int drmGetDevice2(int fd, uint32_t flags, void **device) {
    *device = &gpu;
    return 0;
}

// libdrm's drmVersion. A newer Mesa reads the name to choose between the kernel drivers i915 and xe.
static struct { int major, minor, patch, name_length; char *name; } version = {1, 6, 0, 4, "i915"};

void *drmGetVersion(int fd) { return &version; }
void drmFreeVersion(void *version) {}
void drmFreeDevice(void **device) {}
void drmFreeDevices(void **devices, int count) {}

int ioctl(int fd, unsigned long request, void *argument) {
    static uint32_t handles;
    if ((request & 0xff00) != DRM) return ((__typeof__(&ioctl))dlsym((void *)RTLD_NEXT, "ioctl"))(fd, request, argument);
    // The first three answer in their structure's second 64-bit word.
    switch (request & 0xff) {
    case GETPARAM:
        *((int **)argument)[1] = 4;
        break;
    case GET_CAP:
        ((uint64_t *)argument)[1] = 1;
        break;
    case GEM_CREATE:
        ((uint32_t *)argument)[2] = ++handles;
        break;
    case SYNCOBJ_CREATE:
    case CONTEXT_CREATE:
        *(uint32_t *)argument = ++handles;
        break;
    case QUERY:
        *__errno_location() = EINVAL;
        return -1;
    }
    return 0;
}
