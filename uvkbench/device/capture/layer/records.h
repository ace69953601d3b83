// What the layer and spool.py tell each other through files. cffi reads this too, so it has only declarations.

enum { MOST_TALLIES = 16384, KEPT_TIMES = 16, MOST_PUSH = 256, NAME_BYTES = 256, DIGEST_BYTES = 33, FORMATS = 256 };

// A format of several planes, and how many times the width and the height are halved in every plane but the first.
struct planar {
    uint32_t format, width_halvings, height_halvings;
};

// The file `settings`. `patterns` are ended by a zero each, and choose shaders by name. With none, all are chosen.
struct settings {
    uint64_t skip, most_sample_bytes, most_staging_bytes;
    uint8_t texel_bytes[FORMATS];
    struct planar planar[32];
    char patterns[4096];
};

// The file `device` in a device's folder. A wrapper script may have chosen the driver, so it has the program's values
// of the variables that do so, each as NAME=VALUE.
struct device_record {
    char name[NAME_BYTES], variables[4][1024];
};

// The start of a file ID.shader, which goes on with the constants and then the SPIR-V.
struct shader_record {
    uint32_t constant_count, code_bytes, subgroup_size, robust;
    char name[NAME_BYTES], entry[NAME_BYTES];
};

struct constant {
    uint32_t id, size;
    uint64_t bits;
};

struct launch {
    uint32_t groups[3], indirect;
    uint8_t push[MOST_PUSH];
};

enum state { WANTED, TAKEN, UNWANTED };

// Why a kernel has no sample.
enum lack {
    NO_LACK,
    NOT_CHOSEN,
    NO_CODE,
    TOO_MANY_KERNELS,
    TOO_MANY_BINDINGS,
    TOO_MANY_PUSHED,
    TOO_LARGE,
    NO_ROOM,
    NO_PROBE,
    NO_DISK,
    NO_SET,
    BINDLESS,
    OTHER_DESCRIPTOR,
    BASE_GROUP,
    CLOSED_BUFFER,
    CLOSED_IMAGE,
    OTHER_IMAGE,
    PROTECTED
};

// A shader has launches, told apart by their groups and their resources' sizes, and a launch has push constants.
enum level { OF_ALL, OF_SHADER, OF_LAUNCH, OF_PUSH };

// An entry of the file `tallies`. It counts the dispatches that none of its children does. Being mapped into memory,
// the file is up to date even after a crash.
struct tally {
    uint64_t key, shader, runs, timed, sample_bytes;
    uint32_t level, parent, state, lack;
    // How many children it got during the warm-up, and how many after it.
    uint32_t children[2];
    // The latest times, in a ring. The time of the dispatch that was sampled is kept apart from them.
    float nanoseconds[KEPT_TIMES], sample_nanoseconds;
    struct launch first;
};

// `is_unusual` if it compares, converts, reduces, is anisotropic or biases the level.
struct sampling {
    uint32_t is_set, magnify, minify, between_levels, address[3], border, unnormalized, is_unusual;
    float least_level, most_level;
};

// The `type` of the resource that holds an indirect dispatch's group counts. Any other has a VkDescriptorType.
enum { INDIRECT_COUNTS = 0xFFFF };

// What one descriptor shows. A sample is a folder with its launch and its resources in the file `record`.
struct resource {
    uint32_t set, binding, element, type, format;
    // The device memory of a buffer, with its place there, or else the image.
    uint64_t holder, start, size;
    // Of an image: `extent` is that of the first level shown.
    uint32_t view_type, aspect, extent[3], first_level, levels, first_layer, layers, components[4];
    struct sampling sampling;
    // The files that hold its contents, from byte `at`. Only what a shader could write has an `after`.
    uint64_t at;
    char before[DIGEST_BYTES], after[DIGEST_BYTES];
};
