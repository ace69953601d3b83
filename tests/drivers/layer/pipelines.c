// Tells which shader a pipeline holds, refuses those that are to fail, and describes their executables.

// Those up to EMPTY never really run, since nobody reads what they write.
enum kind { SPIN, BUSY, SWEEP, EMPTY, WIDTH, LAPS, CHASE, CHECKSUM, ORDER, KERNEL };
// With names that a probe's SPIR-V has. The first that fits counts.
static const struct {
    const char *name, *marks[4];
} KINDS[] = {
    [SPIN] = {"spin", {"spin(", "Result", "steps"}},
    [BUSY] = {"busy", {"Work", "Result", "steps", "state"}},
    [SWEEP] = {"sweep", {"Work", "Result", "Source", "sum"}},
    [EMPTY] = {"empty"},
    [WIDTH] = {"width"},
    [LAPS] = {"laps"},
    [CHASE] = {"chase", {"Chain", "next", "steps"}},
    [CHECKSUM] = {"checksum", {"CheckedVectors", "tickets"}},
    [ORDER] = {"order", {"spin(", "Notes"}},
    [KERNEL] = {"kernel"},
};

enum { OP_NAME = 5, OP_MEMBER_NAME = 6, OP_ENTRY_POINT = 15, OP_EXECUTION_MODE = 16, OP_FUNCTION = 54 };
enum { OP_MEMBER_DECORATE = 72, COHERENT = 23 };
enum { OP_BIT_COUNT = 205, OP_LABEL = 248, OP_RETURN = 253, OP_BALLOT = 339, MODE_LOCAL_SIZE = 17 };

// Of a module, and of a pipeline.
struct shader {
    enum kind kind;
    bool is_twin;
    uint32_t local_size[3];
};

#define EACH_INSTRUCTION(at, info) \
    for (const uint32_t *at = info->pCode + 5; at < info->pCode + info->codeSize / 4; at += *at >> 16)

static bool has_name(const VkShaderModuleCreateInfo *info, const char *name) {
    EACH_INSTRUCTION(at, info) {
        uint16_t op = *at;
        if ((op == OP_NAME || op == OP_MEMBER_NAME) && !strcmp((char *)(at + (op == OP_NAME ? 2 : 3)), name)) return 1;
    }
    return 0;
}

static bool has_marks(const VkShaderModuleCreateInfo *info, enum kind kind) {
    for (size_t i = 0; i < COUNT(KINDS->marks) && KINDS[kind].marks[i]; i++)
        if (!has_name(info, KINDS[kind].marks[i])) return 0;
    return KINDS[kind].marks[0];
}

static struct shader recognised(const VkShaderModuleCreateInfo *info) {
    struct shader shader = {KERNEL, 0, {1, 1, 1}};
    uint32_t entry = 0, function = 0, functions = 0, members = 0, previous = 0;
    bool does_nothing = 0, is_coherent = 0;
    EACH_INSTRUCTION(at, info) {
        uint16_t op = *at;
        members += op == OP_MEMBER_NAME;
        is_coherent |= op == OP_MEMBER_DECORATE && at[3] == COHERENT;
        if (op == OP_ENTRY_POINT) entry = at[2];
        if (op == OP_EXECUTION_MODE && at[2] == MODE_LOCAL_SIZE) memcpy(shader.local_size, at + 3, 12);
        if (op == OP_FUNCTION) function = at[2], functions++, shader.is_twin = 0;
        if (op == OP_BIT_COUNT && previous == OP_BALLOT) shader.is_twin = functions > 1 && function == entry;
        if (op == OP_RETURN && previous == OP_LABEL && functions == 1 && at[-7] == (5 << 16 | OP_FUNCTION))
            does_nothing = 1;
        previous = op;
    }
    // The Kompute back end has an empty shader of its own, without names.
    if (does_nothing) shader.kind = shader.is_twin || has_name(info, "main") ? WIDTH : EMPTY;
    if (does_nothing || shader.is_twin) return shader;
    if (members == 1 && has_name(info, "Result") && has_name(info, "gl_WorkGroupID")) shader.kind = EMPTY;
    for (enum kind kind = 0; kind < KERNEL && shader.kind == KERNEL; kind++)
        if (has_marks(info, kind)) shader.kind = kind;
    if (shader.kind == CHASE && is_coherent) shader.kind = LAPS;
    return shader;
}

static VkResult CreateShaderModule(
    VkDevice device, const VkShaderModuleCreateInfo *info, const VkAllocationCallbacks *allocator,
    VkShaderModule *made) {
    VkResult result = next.CreateShaderModule(device, info, allocator, made);
    if (!result) *NOTE(shader, *made) = recognised(info);
    return result;
}

static bool is_to_fail(struct shader shader, bool is_inspected) {
    bool is_kernel = shader.kind != WIDTH;
    return lists(set.FAIL, KINDS[shader.kind].name) ||
        (shader.is_twin && (lists(set.FAIL, "twin") || (is_kernel && lists(set.FAIL, "kernel-twin")))) ||
        (is_inspected && (lists(set.FAIL, "inspection") || (is_kernel && lists(set.FAIL, "kernel-inspection"))));
}

static VkResult CreateComputePipelines(
    VkDevice device, VkPipelineCache cache, uint32_t count, const VkComputePipelineCreateInfo *infos,
    const VkAllocationCallbacks *allocator, VkPipeline *made) {
    memset(made, 0, count * sizeof *made);
    for (uint32_t i = 0; i < count; i++) {
        VkComputePipelineCreateInfo info = infos[i];
        struct shader shader = *NOTE(shader, info.stage.module);
        if (is_to_fail(shader, info.flags & VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR)) {
            if (IS(FAIL_BY, "crash")) abort();
            return VK_ERROR_INITIALIZATION_FAILED;
        }
        info.flags &= ~VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
        info.flags &= ~VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
        VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *pin =
            CHAINED(&info.stage, PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
        if (pin && pin->requiredSubgroupSize != real_lanes) info.stage.pNext = 0, info.stage.flags = 0;
        const VkSpecializationInfo *constants = info.stage.pSpecializationInfo;
        for (uint32_t j = 0; constants && j < constants->mapEntryCount; j++)
            if (!constants->pMapEntries[j].constantID && shader.local_size[0] == 1)
                memcpy(shader.local_size, (char *)constants->pData + constants->pMapEntries[j].offset, 4);
        VkResult result = next.CreateComputePipelines(device, cache, 1, &info, allocator, made + i);
        if (result) return result;
        *NOTE(shader, made[i]) = shader;
    }
    return VK_SUCCESS;
}

static VkResult GetPipelineExecutablePropertiesKHR(
    VkDevice device, const VkPipelineInfoKHR *info, uint32_t *count, VkPipelineExecutablePropertiesKHR *found) {
    *count = 1;
    if (!found) return VK_SUCCESS;
    uint32_t *size = NOTE(shader, info->pipeline)->local_size;
    uint32_t lanes = IS(EXECUTABLES, "xgl") ? size[0] * size[1] * size[2] : set.STATED_LANES ?: real_lanes;
    *found = (VkPipelineExecutablePropertiesKHR){found->sType, 0, VK_SHADER_STAGE_COMPUTE_BIT, "CS", "", lanes};
    return VK_SUCCESS;
}

static VkResult GetPipelineExecutableStatisticsKHR(
    VkDevice device, const VkPipelineExecutableInfoKHR *info, uint32_t *count,
    VkPipelineExecutableStatisticKHR *found) {
    uint32_t i = 0;
    for (char *name; *item(set.STATISTICS, i) && (!found || i < *count); i++) {
        if (!found) continue;
        found[i].format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR;
        found[i].value.u64 = strtod(item(set.STATISTICS, i), &name);
        snprintf(found[i].name, sizeof found->name, "%.*s", (int)strcspn(name + 1, ","), name + 1);
    }
    *count = i;
    return VK_SUCCESS;
}

static VkResult GetPipelineExecutableInternalRepresentationsKHR(
    VkDevice device, const VkPipelineExecutableInfoKHR *info, uint32_t *count,
    VkPipelineExecutableInternalRepresentationKHR *found) {
    *count = 0;
    return VK_SUCCESS;
}
