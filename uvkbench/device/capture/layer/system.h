// The C library and the Vulkan loader, declared here so that the layer builds without any system's headers.

typedef __INT8_TYPE__ int8_t;
typedef __INT16_TYPE__ int16_t;
typedef __INT32_TYPE__ int32_t;
typedef __INT64_TYPE__ int64_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
typedef __SIZE_TYPE__ size_t;
typedef __WCHAR_TYPE__ wchar_t;
typedef _Bool bool;

// From the `vulkan` package. It lacks the macros of Vulkan's own header.
#include "vulkan.cdef.h"
#define VK_WHOLE_SIZE (~0ull)
#define VK_QUEUE_FAMILY_IGNORED (~0u)

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { O_RDWR = 2, O_CREAT = 0100, O_CLOEXEC = 02000000, PATH_BYTES = 4096 };
enum { PROT_READ_WRITE = 3, MAP_SHARED = 1, FNM_CASEFOLD = 16 };

void *calloc(size_t, size_t);
void *realloc(void *, size_t);
void free(void *);
_Noreturn void abort(void);
void *memcpy(void *, const void *, size_t);
void *memset(void *, int, size_t);
size_t strlen(const char *);
int strcmp(const char *, const char *);
int strncmp(const char *, const char *, size_t);
char *strrchr(const char *, int);
int snprintf(char *, size_t, const char *, ...);
int fnmatch(const char *, const char *, int);
char *getenv(const char *);
int open(const char *, int, ...);
int close(int);
long read(int, void *, size_t);
long pwrite(int, const void *, size_t, long);
void *mmap(void *, size_t, int, int, int, long);
int munmap(void *, size_t);
char *mkdtemp(char *);
int link(const char *, const char *);
int unlink(const char *);
int access(const char *, int);
int rename(const char *, const char *);
int pthread_mutex_lock(void *);
int pthread_mutex_unlock(void *);

// The loader's vk_layer.h. An instance's link and a device's begin alike.
struct layer_link {
    struct layer_link *next;
    PFN_vkGetInstanceProcAddr instance_function;
    PFN_vkGetDeviceProcAddr device_function;
};

struct layer_create_info {
    VkStructureType sType;
    const void *pNext;
    // 0 for the one that has the link.
    int function;
    struct layer_link *link;
};

struct layer_interface {
    int sType;
    void *pNext;
    uint32_t version;
    PFN_vkGetInstanceProcAddr instance_function;
    PFN_vkGetDeviceProcAddr device_function;
    void *physical_device_function;
};
