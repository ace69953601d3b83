// The commands that set a dispatch up, and the dispatches. Each is recorded into the program's command buffer
// and into its twins, the copies with probes that recordings.c describes.

// The first limit is on the samples of one kernel that wait in command buffers while it has not run. It is above one,
// since a command buffer may never be submitted. The second is on its probes, so that it leaves some for other kernels.
enum { MOST_PLANTED = 4, MOST_TIMED = 256 };

// The program lets only one thread at a time work on a command buffer, so its recording needs no lock.
#define RECORDING(handle) \
    struct device *d = owner_of(handle); \
    struct recording *recording = RECALL(COMMAND_BUFFER, handle)
#define FORWARD(name, ...) \
    EACH_TRACK (track, recording) d->name(track->handle, __VA_ARGS__)

// The loader calls these also for a device that is not being recorded, whose command buffers are not known.
#define LABEL(name, parameters, ...) \
    static void name parameters { \
        RECORDING(handle); \
        if (!recording) \
            d->name(handle __VA_OPT__(, ) __VA_ARGS__); \
        else \
            EACH_TRACK (track, recording) d->name(track->handle __VA_OPT__(, ) __VA_ARGS__); \
    }
LABEL(CmdBeginDebugUtilsLabel, (VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label), label)
LABEL(CmdInsertDebugUtilsLabel, (VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label), label)
LABEL(CmdEndDebugUtilsLabel, (VkCommandBuffer handle))

static void CmdBindPipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline) {
    RECORDING(handle);
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) recording->shader = RECALL(PIPELINE, pipeline);
    FORWARD(CmdBindPipeline, point, pipeline);
}

static void CmdBindShaders(
    VkCommandBuffer handle, uint32_t count, const VkShaderStageFlagBits *stages, const VkShaderEXT *shaders) {
    RECORDING(handle);
    for (uint32_t i = 0; i < count; i++)
        if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT) recording->shader = shaders ? RECALL(SHADER_EXT, shaders[i]) : 0;
    FORWARD(CmdBindShaders, count, stages, shaders);
}

static void bind_sets(
    struct device *d, struct recording *recording, uint32_t first, uint32_t count, const VkDescriptorSet *sets,
    const uint32_t *offsets) {
    for (uint32_t i = 0; i < count && first + i < MOST_SETS; i++) {
        struct set *set = recording->sets[first + i] = RECALL(DESCRIPTOR_SET, sets[i]);
        if (!set || !set->dynamic_count) continue;
        memcpy(recording->dynamic_offsets[first + i], offsets, MIN(set->dynamic_count, MOST_DYNAMIC) * sizeof *offsets);
        offsets += set->dynamic_count;
    }
}

static void CmdBindDescriptorSets(
    VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t first, uint32_t count,
    const VkDescriptorSet *sets, uint32_t offset_count, const uint32_t *offsets) {
    RECORDING(handle);
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) bind_sets(d, recording, first, count, sets, offsets);
    FORWARD(CmdBindDescriptorSets, point, layout, first, count, sets, offset_count, offsets);
}

static void CmdBindDescriptorSets2(VkCommandBuffer handle, const VkBindDescriptorSetsInfoKHR *info) {
    RECORDING(handle);
    if (info->stageFlags & VK_SHADER_STAGE_COMPUTE_BIT)
        bind_sets(d, recording, info->firstSet, info->descriptorSetCount, info->pDescriptorSets, info->pDynamicOffsets);
    FORWARD(CmdBindDescriptorSets2, info);
}

static void push_constants(
    struct recording *recording, VkShaderStageFlags stages, uint32_t at, uint32_t size, const void *bytes) {
    if (stages & VK_SHADER_STAGE_COMPUTE_BIT && at < MOST_PUSH)
        memcpy(recording->push + at, bytes, MIN(size, MOST_PUSH - at));
}

static void CmdPushConstants(
    VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t at, uint32_t size,
    const void *bytes) {
    RECORDING(handle);
    push_constants(recording, stages, at, size, bytes);
    FORWARD(CmdPushConstants, layout, stages, at, size, bytes);
}

static void CmdPushConstants2(VkCommandBuffer handle, const VkPushConstantsInfoKHR *info) {
    RECORDING(handle);
    push_constants(recording, info->stageFlags, info->offset, info->size, info->pValues);
    FORWARD(CmdPushConstants2, info);
}

// The set that push descriptors go into. It keeps earlier ones for as long as its layout stays the same.
static struct set *pushed_set(struct device *d, struct recording *recording, VkPipelineLayout handle, uint32_t number) {
    struct pipeline_layout *layout = RECALL(PIPELINE_LAYOUT, handle);
    if (number >= MOST_SETS) return 0;
    if (!layout || !layout->pushed.bytes) return recording->sets[number] = 0;
    if (!recording->pushed || recording->pushed->identity != layout->pushed.identity) {
        for (uint32_t i = 0; i < MOST_SETS; i++)
            if (recording->sets[i] == recording->pushed) recording->sets[i] = 0;
        recording->pushed = resized(recording->pushed, layout->pushed.bytes);
        memcpy(recording->pushed, &layout->pushed, layout->pushed.bytes);
    }
    return recording->sets[number] = recording->pushed;
}

static void push_descriptors(struct device *d, struct set *set, uint32_t count, const VkWriteDescriptorSet *writes) {
    LOCK(d);
    for (uint32_t i = 0; i < count; i++) write_descriptors(d, set, &writes[i]);
}

static void push_by_template(
    struct device *d, struct recording *recording, VkDescriptorUpdateTemplate handle, VkPipelineLayout layout,
    uint32_t number, const void *data) {
    struct template *template = RECALL(DESCRIPTOR_UPDATE_TEMPLATE, handle);
    if (!template || template->bind_point != VK_PIPELINE_BIND_POINT_COMPUTE) return;
    struct set *set = pushed_set(d, recording, layout, number);
    LOCK(d);
    write_by_template(d, set, template, data);
}

static void CmdPushDescriptorSet(
    VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t number, uint32_t count,
    const VkWriteDescriptorSet *writes) {
    RECORDING(handle);
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE)
        push_descriptors(d, pushed_set(d, recording, layout, number), count, writes);
    FORWARD(CmdPushDescriptorSet, point, layout, number, count, writes);
}

static void CmdPushDescriptorSet2(VkCommandBuffer handle, const VkPushDescriptorSetInfoKHR *info) {
    RECORDING(handle);
    if (info->stageFlags & VK_SHADER_STAGE_COMPUTE_BIT)
        push_descriptors(
            d, pushed_set(d, recording, info->layout, info->set), info->descriptorWriteCount, info->pDescriptorWrites);
    FORWARD(CmdPushDescriptorSet2, info);
}

static void CmdPushDescriptorSetWithTemplate(
    VkCommandBuffer handle, VkDescriptorUpdateTemplate template, VkPipelineLayout layout, uint32_t number,
    const void *data) {
    RECORDING(handle);
    push_by_template(d, recording, template, layout, number, data);
    FORWARD(CmdPushDescriptorSetWithTemplate, template, layout, number, data);
}

static void CmdPushDescriptorSetWithTemplate2(
    VkCommandBuffer handle, const VkPushDescriptorSetWithTemplateInfoKHR *info) {
    RECORDING(handle);
    push_by_template(d, recording, info->descriptorUpdateTemplate, info->layout, info->set, info->pData);
    FORWARD(CmdPushDescriptorSetWithTemplate2, info);
}

// `counts` is the range that holds an indirect dispatch's group counts.
struct dispatch {
    enum { DIRECT, FROM_BASE, FROM_BUFFER } kind;
    uint32_t base[3], groups[3];
    struct slot counts;
};

static struct set *set_at(struct recording *recording, struct place place) {
    return place.set < MOST_SETS ? recording->sets[place.set] : 0;
}

// How many of the binding's descriptors the shader can reach.
static uint32_t reached(struct binding *binding, struct place place) {
    return binding && !binding->lack ? MIN(binding->count, place.last + 1ull) : 0;
}

static uint32_t tally_of(
    struct device *d, struct recording *recording, const struct dispatch *dispatch, struct launch *launch,
    bool is_late) {
    struct shader *shader = recording->shader;
    if (!shader) return 0;
    if (!shader->key) introduce(d, shader);
    bool has_base = dispatch->base[0] | dispatch->base[1] | dispatch->base[2];
    size_t pushed = MIN(shader->push_bytes, MOST_PUSH);
    memcpy(launch->groups, dispatch->groups, sizeof launch->groups);
    memcpy(launch->push, recording->push, pushed);
    launch->indirect = dispatch->kind == FROM_BUFFER;
    uint64_t key = hashed(shader->key, launch->groups, sizeof launch->groups) + has_base + 2 * launch->indirect;
    for (uint32_t i = 0; i < shader->binding_count; i++) {
        struct set *set = set_at(recording, shader->bindings[i]);
        struct binding *binding = binding_of(set, shader->bindings[i].binding);
        for (uint32_t element = 0; element < reached(binding, shader->bindings[i]); element++)
            key = mixed(key, slots_of(set)[binding->first_slot + element].size);
    }
    uint64_t keys[] = {0, shader->key, key, hashed(key + 1, launch->push, pushed)};
    enum lack lack = shader->lack ? shader->lack : recording->pool->is_protected ? PROTECTED : NO_LACK;
    return tally_for(d, keys, launch, lack, is_late);
}

static enum lack add_resources(
    struct device *d, struct recording *recording, const struct dispatch *dispatch, struct sample *sample) {
    struct shader *shader = recording->shader;
    if (dispatch->base[0] | dispatch->base[1] | dispatch->base[2]) return BASE_GROUP;
    enum lack lack =
        sample->launch.indirect ? add_resource(d, sample, (struct place){0}, 0, dispatch->counts) : NO_LACK;
    for (uint32_t i = 0; i < shader->binding_count && !lack; i++) {
        struct place place = shader->bindings[i];
        struct set *set = set_at(recording, place);
        struct binding *binding = binding_of(set, place.binding);
        if (binding && binding->lack) return binding->lack;
        if (binding && set->dynamic_count > MOST_DYNAMIC) return TOO_MANY_BINDINGS;
        for (uint32_t element = 0; element < reached(binding, place) && !lack; element++) {
            struct slot slot = slots_of(set)[binding->first_slot + element];
            if (is_dynamic(binding->type))
                slot.offset += recording->dynamic_offsets[place.set][binding->first_dynamic + element];
            lack = add_resource(d, sample, place, element, slot);
        }
    }
    return lack;
}

// `is_late` is whether the dispatch is known to come after the warm-up. A twin may be submitted then in any case.
static struct sample *sample_for(
    struct device *d, struct recording *recording, const struct dispatch *dispatch, const struct launch *launch,
    uint32_t number, bool is_late) {
    struct tally *tally = &d->tallies[number];
    struct progress *progress = &d->progress[number];
    uint64_t occasion = 2 * recording->serial + is_late;
    bool has_enough = progress->planted[is_late] >= MOST_PLANTED && progress->runs_when_planted == tally->runs;
    if (has_enough || progress->in_flight || progress->last_sampled_in == occasion ||
        !(is_late || recording->is_twinned))
        return 0;
    progress->last_sampled_in = occasion, progress->runs_when_planted = tally->runs;
    struct sample *sample = resized(0, sizeof *sample);
    sample->launch = *launch;
    if (!(tally->lack = add_resources(d, recording, dispatch, sample)))
        tally->lack = give_room(d, sample, &tally->sample_bytes);
    if (!tally->lack) return sample;
    if (tally->lack != NO_ROOM) tally->state = UNWANTED;
    free_sample(d, sample);
    return 0;
}

// Counts the dispatch, and gives each track the probe that it should have there, if any.
static void plan_probes(
    struct device *d, struct recording *recording, const struct dispatch *dispatch, struct probe **probes) {
    LOCK(d);
    struct launch launch = {0};
    uint64_t position = recording->tallies.count, recorded = d->recorded++;
    bool is_late = MAX(recorded, d->submitted + position) >= d->settings.skip;
    uint32_t number = tally_of(d, recording, dispatch, &launch, is_late), bits = recording->pool->timestamp_bits;
    struct progress *progress = &d->progress[number];
    bool is_timed = is_late && is_due(&progress->timing);
    recording->is_due |= is_timed;
    // Twins may be used long after, and should then time each of their kernels.
    is_timed |= recording->is_twinned && progress->last_timed_in != recording->serial;
    progress->last_timed_in = recording->serial;
    PUSH(recording->tallies) = number;
    EACH_TRACK (track, recording) {
        if (recording->pool->is_protected || (recording->is_twinned && track == &recording->tracks[PLAIN])) continue;
        bool may_time = bits && is_timed && progress->probes < MOST_TIMED;
        bool may_sample = d->tallies[number].state == WANTED && track != &recording->tracks[TIMED];
        if (!may_sample && !may_time) continue;
        if (!can_probe(d)) {
            if (may_sample) d->tallies[number].lack = NO_PROBE;
            continue;
        }
        struct sample *sample = may_sample ? sample_for(d, recording, dispatch, &launch, number, is_late) : 0;
        if (!sample && !may_time) continue;
        if (sample) recording->pool->waste = 0;
        struct probe *probe = new_probe(d, (struct probe){0, track, 0, sample, number, bits, .is_late = is_late});
        PUSH(track->stops) = (struct stop){probes[track - recording->tracks] = probe, position};
    }
}

static void record_dispatch(VkCommandBuffer handle, const struct dispatch *dispatch) {
    RECORDING(handle);
    struct probe *probes[TRACKS] = {0};
    plan_probes(d, recording, dispatch, probes);
    const uint32_t *base = dispatch->base, *groups = dispatch->groups;
    EACH_TRACK (track, recording) {
        struct probe *probe = probes[track - recording->tracks];
        if (probe) record_start(d, track->handle, probe);
        if (dispatch->kind == DIRECT)
            d->CmdDispatch(track->handle, groups[0], groups[1], groups[2]);
        else if (dispatch->kind == FROM_BUFFER)
            d->CmdDispatchIndirect(track->handle, (VkBuffer)dispatch->counts.handle, dispatch->counts.offset);
        else
            d->CmdDispatchBase(track->handle, base[0], base[1], base[2], groups[0], groups[1], groups[2]);
        if (probe) record_end(d, track->handle, probe);
    }
}

static void CmdDispatch(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z) {
    record_dispatch(handle, &(struct dispatch){DIRECT, .groups = {x, y, z}});
}

static void CmdDispatchBase(
    VkCommandBuffer handle, uint32_t a, uint32_t b, uint32_t c, uint32_t x, uint32_t y, uint32_t z) {
    record_dispatch(handle, &(struct dispatch){FROM_BASE, {a, b, c}, {x, y, z}});
}

static void CmdDispatchIndirect(VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset) {
    record_dispatch(
        handle, &(struct dispatch){FROM_BUFFER, .counts = {(uint64_t)buffer, 0, offset, 12, INDIRECT_COUNTS}});
}

// Every other command has a numbered stand-in, which passes it on without knowing it. The arguments are integers,
// pointers and up to three floats, which travel apart, and a function ignores those that it does not take.
#define WORDS(X) X(b), X(c), X(e), X(f), X(g), X(h), X(i), X(j), X(k), X(l), X(m), X(n), X(o), X(p), X(q)
#define AS_PARAMETER(name) uint64_t name
#define AS_ARGUMENT(name) name
#define PARAMETERS WORDS(AS_PARAMETER), double x, double y, double z
#define ARGUMENTS WORDS(AS_ARGUMENT), x, y, z
typedef uint64_t (*any_command)(VkCommandBuffer, PARAMETERS);

__attribute__((noinline)) static uint64_t pass_on(VkCommandBuffer handle, PARAMETERS, uint32_t number) {
    struct device *d = owner_of(handle);
    any_command command = (any_command)d->commands[number];
    struct recording *recording = __atomic_load_n(&d->twinned, __ATOMIC_RELAXED) ? RECALL(COMMAND_BUFFER, handle) : 0;
    for (int twin = TIMED; recording && twin < TRACKS; twin++)
        if (recording->tracks[twin].handle) command(recording->tracks[twin].handle, ARGUMENTS);
    return command(handle, ARGUMENTS);
}

// The numbers are in octal.
// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) \
    EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
    EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define ALL_NUMBERS(X) \
    SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03) \
    SIXTY_FOUR(X, 04) SIXTY_FOUR(X, 05) SIXTY_FOUR(X, 06) SIXTY_FOUR(X, 07)
// clang-format on
#define STAND_IN(number) \
    static uint64_t command_##number(VkCommandBuffer handle, PARAMETERS) { return pass_on(handle, ARGUMENTS, number); }
#define LISTED(number) command_##number,
ALL_NUMBERS(STAND_IN)
static const any_command STAND_INS[MOST_COMMANDS] = {ALL_NUMBERS(LISTED)};

static PFN_vkVoidFunction stand_in_for(struct device *d, const char *name, PFN_vkVoidFunction next) {
    static char command_names[MOST_COMMANDS][96];
    pthread_mutex_lock(owners_lock);
    uint32_t number = 0;
    while (number < MOST_COMMANDS && *command_names[number] && strcmp(command_names[number], name)) number++;
    if (number < MOST_COMMANDS) {
        snprintf(command_names[number], sizeof *command_names, "%s", name);
        d->commands[number] = next;
    } else {
        has_unknown_commands = 1;
    }
    pthread_mutex_unlock(owners_lock);
    return number < MOST_COMMANDS ? (PFN_vkVoidFunction)STAND_INS[number] : next;
}
