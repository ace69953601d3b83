// The files that the layer leaves: a folder for each device, and in `arrays` a link to each distinct array.

// A tally's children beyond its limit are counted in the tally itself, so that a frame number among the push constants
// costs no memory.
static const uint32_t MOST_CHILDREN[] = {[OF_ALL] = MOST_TALLIES, [OF_SHADER] = 32, [OF_LAUNCH] = 4};

// One step of a hash. It loses nothing of either argument while the other stays the same.
static uint64_t mixed(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    state = (state ^ state >> 32) * 0xD6E8FEB86659FD93;
    return state ^ state >> 29;
}

static uint64_t word_at(const uint8_t *bytes, size_t left) {
    uint64_t word = 0;
    if (left >= 8)
        __builtin_memcpy(&word, bytes, 8);
    else
        for (size_t byte = 0; byte < left; byte++) word |= (uint64_t)bytes[byte] << 8 * byte;
    return word;
}

static uint64_t hashed(uint64_t state, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 8) state = mixed(state, word_at((const uint8_t *)bytes + at, size - at));
    return mixed(state, size);
}

#define PATH(name, ...) \
    char name[PATH_BYTES]; \
    snprintf(name, sizeof name, __VA_ARGS__)

// It opens the file anew each time, since a program may close descriptors that it does not know.
static bool write_at(const char *path, uint64_t at, const void *bytes, uint64_t size) {
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return 0;
    for (long done; size && (done = pwrite(file, bytes, size, at)) > 0; size -= done, at += done)
        bytes = (const uint8_t *)bytes + done;
    return !close(file) && !size;
}

// Writing it first gives it room on the disk. Touching the mapping instead would kill the program if there were none.
static bool append_tally(struct device *d, const struct tally *tally) {
    PATH(path, "%s/tallies", d->folder);
    bool done = d->tally_count < MOST_TALLIES && write_at(path, d->tally_count * sizeof *tally, tally, sizeof *tally);
    d->tally_count += done;
    return done;
}

static void open_spool(struct device *d, const char *device_name) {
    const char *spool = getenv("UVKBENCH_SPOOL");
    if (!spool) return;
    PATH(settings, "%s/settings", spool);
    int file = open(settings, O_CLOEXEC);
    if (file < 0) return;
    bool is_whole = read(file, &d->settings, sizeof d->settings) == sizeof d->settings;
    close(file);
    snprintf(d->folder, sizeof d->folder, "%s/device-XXXXXX", spool);
    if (!is_whole || !mkdtemp(d->folder)) return;
    PATH(named, "%s/device", d->folder);
    PATH(tallies, "%s/tallies", d->folder);
    struct tally rest = {.state = UNWANTED, .lack = TOO_MANY_KERNELS};
    static const char *const VARIABLES[] = {
        "VK_ICD_FILENAMES", "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "LP_NATIVE_VECTOR_WIDTH"};
    struct device_record record = {0};
    snprintf(record.name, sizeof record.name, "%s", device_name);
    for (size_t i = 0; i < COUNT(VARIABLES); i++)
        if (getenv(VARIABLES[i]))
            snprintf(record.variables[i], sizeof *record.variables, "%s=%s", VARIABLES[i], getenv(VARIABLES[i]));
    if (!write_at(named, 0, &record, sizeof record) || !append_tally(d, &rest)) return;
    if ((file = open(tallies, O_RDWR | O_CLOEXEC)) < 0) return;
    void *mapped = mmap(0, MOST_TALLIES * sizeof rest, PROT_READ_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped != (void *)-1) d->tallies = mapped;
}

static uint16_t *tally_place(struct device *d, uint64_t key) {
    for (uint64_t at = key;; at++) {
        uint16_t *place = &d->tally_by_key[at % COUNT(d->tally_by_key)];
        if (!*place || d->tallies[*place].key == key) return place;
    }
}

// The number of the tally that counts a dispatch, which has a key for each level. A new one starts with `lack`.
static uint32_t tally_for(
    struct device *d, const uint64_t *keys, const struct launch *launch, enum lack lack, bool is_late) {
    uint32_t number = *tally_place(d, keys[OF_PUSH]);
    if (number) return number;
    for (uint32_t level = OF_SHADER; level <= OF_PUSH; level++) {
        uint16_t *place = tally_place(d, keys[level]);
        if (!*place) {
            if (d->tallies[number].children[is_late] == MOST_CHILDREN[level - 1]) break;
            struct tally tally = {keys[level], keys[OF_SHADER], .level = level, .parent = number, .lack = lack};
            tally.state = lack ? UNWANTED : WANTED;
            tally.first = *launch;
            if (!append_tally(d, &tally)) break;
            d->tallies[number].children[is_late]++;
            *place = d->tally_count - 1;
        }
        number = *place;
    }
    return number;
}

// Names an array by its contents, and puts it into a folder. One that is there already takes no more room.
static bool save_array(struct device *d, const char *folder, const uint8_t *bytes, uint64_t size, char *digest) {
    uint64_t first = size, second = ~size;
    for (uint64_t at = 0; at < size; at += 8) {
        uint64_t word = word_at(bytes + at, size - at);
        first = mixed(first, word), second = mixed(second, __builtin_bswap64(word));
    }
    snprintf(digest, DIGEST_BYTES, "%016lx%016lx", first, second);
    PATH(own, "%s/%s", folder, digest);
    PATH(shared, "%s/../arrays/%s", d->folder, digest);
    if (!access(own, 0) || !link(shared, own)) return 1;
    bool is_whole = write_at(own, 0, bytes, size);
    // The program may need the room that a part of it has taken.
    if (is_whole)
        link(own, shared);
    else
        unlink(own);
    return is_whole;
}
