// Compute pipelines and shader objects, with their SPIR-V, constants and names.

enum { MOST_BINDINGS = 256 };

struct module {
    char name[NAME_BYTES];
    uint64_t code_bytes;
    uint32_t code[];
};

// The constants and then the code follow `record`, as they do in its file. It has no `key` before its first dispatch.
struct shader {
    uint64_t key, push_bytes;
    enum lack lack;
    uint32_t binding_count;
    struct place {
        // `last` is the last element of an array of descriptors that the shader declares.
        uint32_t set, binding, last;
    } bindings[MOST_BINDINGS];
    struct shader_record record;
    struct constant constants[];
};

static void set_name(char *name, const char *given) { snprintf(name, NAME_BYTES, "%s", given ? given : ""); }

CREATE(ShaderModule) {
    struct module *module = ADD(SHADER_MODULE, handle, sizeof *module + info->codeSize, 0);
    module->code_bytes = info->codeSize;
    memcpy(module->code, info->pCode, info->codeSize);
}

static uint32_t *code_of(struct shader *shader) {
    return (uint32_t *)(shader->constants + shader->record.constant_count);
}

// `stage` is the structure whose chain may ask for a subgroup size.
static struct shader *add_shader(
    struct device *d, VkObjectType type, uint64_t handle, const void *stage, const void *code, size_t code_bytes,
    const char *entry, const VkSpecializationInfo *constants) {
    uint32_t count = constants ? constants->mapEntryCount : 0;
    struct shader *shader = add(d, type, handle, sizeof *shader + count * sizeof(struct constant) + code_bytes, 0);
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *pinned =
        CHAINED(stage, PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    shader->record = (struct shader_record){count, code_bytes, pinned ? pinned->requiredSubgroupSize : 0, d->robust};
    set_name(shader->record.entry, entry);
    for (uint32_t i = 0; i < count; i++) {
        VkSpecializationMapEntry one = constants->pMapEntries[i];
        uint64_t bits = word_at((const uint8_t *)constants->pData + one.offset, one.size);
        shader->constants[i] = (struct constant){one.constantID, one.size, bits};
    }
    if (code_bytes)
        memcpy(code_of(shader), code, code_bytes);
    else
        shader->lack = NO_CODE;
    return shader;
}

static void note_pipeline(struct device *d, const VkComputePipelineCreateInfo *info, VkPipeline handle) {
    const VkPipelineShaderStageCreateInfo *stage = &info->stage;
    const VkShaderModuleCreateInfo *inner = CHAINED(stage, SHADER_MODULE_CREATE_INFO);
    struct module *module = FIND(SHADER_MODULE, stage->module);
    struct shader *shader = add_shader(
        d, VK_OBJECT_TYPE_PIPELINE, (uint64_t)handle, stage,
        module      ? module->code
            : inner ? inner->pCode
                    : 0,
        module      ? module->code_bytes
            : inner ? inner->codeSize
                    : 0,
        stage->pName, stage->pSpecializationInfo);
    const VkDebugUtilsObjectNameInfoEXT *named = CHAINED(stage, DEBUG_UTILS_OBJECT_NAME_INFO_EXT);
    set_name(shader->record.name, module ? module->name : named ? named->pObjectName : 0);
    struct pipeline_layout *layout = FIND(PIPELINE_LAYOUT, info->layout);
    shader->push_bytes = layout ? layout->push_bytes : 0;
    const VkPipelineRobustnessCreateInfoEXT *robustness = CHAINED(stage, PIPELINE_ROBUSTNESS_CREATE_INFO_EXT);
    if (!robustness) robustness = CHAINED(info, PIPELINE_ROBUSTNESS_CREATE_INFO_EXT);
    if (robustness && robustness->storageBuffers)
        shader->record.robust = robustness->storageBuffers != VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT;
    const VkPipelineCreateFlags2CreateInfoKHR *flags = CHAINED(info, PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR);
    if (!layout || (flags ? flags->flags : info->flags) & VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT)
        shader->lack = NO_SET;
}

static VkResult CreateComputePipelines(
    VkDevice device, VkPipelineCache cache, uint32_t count, const VkComputePipelineCreateInfo *infos,
    const VkAllocationCallbacks *allocator, VkPipeline *made) {
    struct device *d = owner_of(device);
    VkResult result = d->CreateComputePipelines(device, cache, count, infos, allocator, made);
    LOCK(d);
    for (uint32_t i = 0; i < count; i++)
        if (made[i]) note_pipeline(d, &infos[i], made[i]);
    return result;
}

static VkResult CreateShaders(
    VkDevice device, uint32_t count, const VkShaderCreateInfoEXT *infos, const VkAllocationCallbacks *allocator,
    VkShaderEXT *made) {
    struct device *d = owner_of(device);
    VkResult result = d->CreateShaders(device, count, infos, allocator, made);
    LOCK(d);
    for (const VkShaderCreateInfoEXT *info = infos; count--; info++, made++) {
        if (!*made || info->stage != VK_SHADER_STAGE_COMPUTE_BIT) continue;
        size_t bytes = info->codeType == VK_SHADER_CODE_TYPE_SPIRV_EXT ? info->codeSize : 0;
        add_shader(
            d, VK_OBJECT_TYPE_SHADER_EXT, (uint64_t)*made, info, info->pCode, bytes, info->pName,
            info->pSpecializationInfo)
            ->push_bytes = push_bytes(info->pushConstantRangeCount, info->pPushConstantRanges);
    }
    return result;
}

static VkResult SetDebugUtilsObjectName(VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info) {
    struct device *d = owner_of(device);
    {
        LOCK(d);
        void *found = info->pObjectName && *info->pObjectName ? find(d, info->objectType, info->objectHandle) : 0;
        if (found && info->objectType == VK_OBJECT_TYPE_SHADER_MODULE)
            set_name(((struct module *)found)->name, info->pObjectName);
        if (found && (info->objectType == VK_OBJECT_TYPE_PIPELINE || info->objectType == VK_OBJECT_TYPE_SHADER_EXT))
            set_name(((struct shader *)found)->record.name, info->pObjectName);
    }
    return d->SetDebugUtilsObjectName(device, info);
}

enum {
    OP_STRING = 7,
    OP_LINE = 8,
    OP_EXT_INST = 12,
    OP_ENTRY_POINT = 15,
    OP_TYPE_ARRAY = 28,
    OP_TYPE_RUNTIME_ARRAY = 29,
    OP_TYPE_POINTER = 32,
    OP_CONSTANT = 43,
    OP_FUNCTION = 54,
    OP_VARIABLE = 59,
    OP_DECORATE = 71,
    OP_VECTOR_SHUFFLE = 79,
    OP_COMPOSITE_INSERT = 82,
    OP_SWITCH = 251,
    GL_COMPUTE = 5,
    BINDING = 33,
    DESCRIPTOR_SET = 34
};

// Several variables may have one binding.
static void add_binding(struct shader *shader, struct place place) {
    struct place *known = shader->bindings, *end = known + shader->binding_count;
    while (known < end && (known->set != place.set || known->binding != place.binding)) known++;
    if (known < end)
        known->last = MAX(known->last, place.last);
    else if (shader->binding_count < MOST_BINDINGS)
        shader->bindings[shader->binding_count++] = place;
    else
        shader->lack = TOO_MANY_BINDINGS;
}

// Lists the bindings that the entry point may use. Others may hold anything, and must not be copied from.
// Returns the name of the source file, if the module has one.
static const char *read_code(struct shader *shader) {
    const uint32_t *code = code_of(shader), *end = code + shader->record.code_bytes / 4, bound = code[3];
    struct {
        bool is_used, is_bound;
        uint32_t value;
        struct place place;
    } *ids = resized(0, bound * sizeof *ids);
    const char *file = 0;
    for (bool again = 1; again;) {
        bool is_reached = again = 0;
        for (const uint32_t *at = code + 5; at < end && *at >> 16 && at + (*at >> 16) <= end; at += *at >> 16) {
            uint32_t op = *at & 0xFFFF, length = *at >> 16;
            if (op == OP_STRING && !file) file = (const char *)(at + 2);
            if (op == OP_ENTRY_POINT && at[1] == GL_COMPUTE && !strcmp((const char *)(at + 3), shader->record.entry))
                ids[at[2]].is_used = 1;
            if (op == OP_DECORATE && at[2] == BINDING) ids[at[1]].is_bound = 1, ids[at[1]].place.binding = at[3];
            if (op == OP_DECORATE && at[2] == DESCRIPTOR_SET) ids[at[1]].place.set = at[3];
            // A length that is not a plain constant has the value 0, and so no last element.
            if (op == OP_CONSTANT) ids[at[2]].value = at[3];
            if (op == OP_TYPE_ARRAY) ids[at[1]].place.last = ids[at[3]].value - 1;
            if (op == OP_TYPE_RUNTIME_ARRAY) ids[at[1]].place.last = -1;
            if (op == OP_TYPE_POINTER) ids[at[1]].place.last = ids[at[3]].place.last;
            if (op == OP_VARIABLE) ids[at[2]].place.last = ids[at[1]].place.last;
            if (op == OP_FUNCTION) is_reached = ids[at[2]].is_used;
            // These have numbers that could be taken for ids, and never name a resource's variable.
            if (op == OP_LINE || op == OP_EXT_INST || op == OP_SWITCH ||
                (op >= OP_VECTOR_SHUFFLE && op <= OP_COMPOSITE_INSERT))
                continue;
            for (uint32_t i = 1; is_reached && i < length; i++)
                if (at[i] < bound && !ids[at[i]].is_used) again = ids[at[i]].is_used = 1;
        }
    }
    for (uint32_t id = 0; id < bound; id++)
        if (ids[id].is_used && ids[id].is_bound) add_binding(shader, ids[id].place);
    free(ids);
    return file && strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
}

static bool is_chosen(struct device *d, const char *name) {
    const char *pattern = d->settings.patterns;
    for (; *pattern; pattern += strlen(pattern) + 1)
        if (!strcmp(pattern, name) || !fnmatch(pattern, name, FNM_CASEFOLD)) return 1;
    return pattern == d->settings.patterns;
}

// This waits for the first dispatch, since programs make many pipelines that they never use, and name them late.
static void introduce(struct device *d, struct shader *shader) {
    struct shader_record *record = &shader->record;
    const char *file = record->code_bytes >= 20 ? read_code(shader) : 0;
    if (!*record->name) set_name(record->name, strcmp(record->entry, "main") ? record->entry : file);
    if (!*record->name)
        snprintf(record->name, NAME_BYTES, "shader_%06lx", hashed(0, code_of(shader), record->code_bytes) >> 40);
    size_t length = strlen(record->name);
    memset(record->name + length, 0, NAME_BYTES - length);
    size_t bytes = sizeof *record + record->constant_count * sizeof(struct constant) + record->code_bytes;
    shader->key = hashed(0, record, bytes) | 1;
    if (shader->push_bytes > MOST_PUSH) shader->lack = TOO_MANY_PUSHED;
    if (!is_chosen(d, record->name)) shader->lack = NOT_CHOSEN;
    if (*tally_place(d, shader->key) || d->tally_count == MOST_TALLIES) return;
    PATH(path, "%s/%016lx.shader", d->folder, shader->key);
    if (!write_at(path, 0, record, bytes)) shader->lack = NO_DISK;
}

DESTROY(ShaderModule, VkShaderModule, SHADER_MODULE)
DESTROY(Pipeline, VkPipeline, PIPELINE)
DESTROY(Shader, VkShaderEXT, SHADER_EXT)
