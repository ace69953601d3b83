// What the device says of itself.

static const char EXECUTABLES_EXTENSION[] = "VK_KHR_pipeline_executable_properties";
static uint32_t real_lanes;

static void disguise(VkPhysicalDeviceProperties *properties) {
    if (set.VENDOR) properties->vendorID = set.VENDOR;
    if (*set.NAME) snprintf(properties->deviceName, sizeof properties->deviceName, "%s", set.NAME);
    if (IS(TYPE, "integrated")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (IS(TYPE, "discrete")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    properties->limits.timestampPeriod = 1;
    properties->limits.timestampComputeAndGraphics = !IS(TIMESTAMPS, "none");
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    next.GetPhysicalDeviceProperties(physical, properties);
    disguise(properties);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *all) {
    next.GetPhysicalDeviceProperties2(physical, all);
    disguise(&all->properties);
    VkPhysicalDeviceDriverProperties *driver = CHAINED(all, PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    if (driver && *set.DRIVER) {
        snprintf(driver->driverName, sizeof driver->driverName, "%s", set.DRIVER);
        driver->driverInfo[0] = 0;
    }
    VkPhysicalDeviceSubgroupSizeControlProperties *sizes =
        CHAINED(all, PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    if (sizes && *set.SIZES) {
        sizes->minSubgroupSize = strtod(set.SIZES, 0), sizes->maxSubgroupSize = strtod(item(set.SIZES, 1), 0);
        sizes->requiredSubgroupSizeStages |= VK_SHADER_STAGE_COMPUTE_BIT;
    }
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *features) {
    next.GetPhysicalDeviceFeatures2(physical, features);
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR *executables =
        CHAINED(features, PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR);
    if (executables) executables->pipelineExecutableInfo = *set.EXECUTABLES != 0;
}

static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *memory) {
    next.GetPhysicalDeviceMemoryProperties(physical, memory);
    for (uint32_t i = 0; i < memory->memoryHeapCount; i++) memory->memoryHeaps[i].size = set.HEAP_BYTES;
}

static void GetPhysicalDeviceQueueFamilyProperties(
    VkPhysicalDevice physical, uint32_t *count, VkQueueFamilyProperties *families) {
    next.GetPhysicalDeviceQueueFamilyProperties(physical, count, families);
    for (uint32_t i = 0; families && i < *count; i++) families[i].timestampValidBits = IS(TIMESTAMPS, "none") ? 0 : 64;
}

static VkResult EnumerateDeviceExtensionProperties(
    VkPhysicalDevice physical, const char *layer, uint32_t *count, VkExtensionProperties *extensions) {
    uint32_t room = *count;
    VkResult result = next.EnumerateDeviceExtensionProperties(physical, layer, count, extensions);
    if (result || layer || !*set.EXECUTABLES) return result;
    if (extensions && *count == room) return VK_INCOMPLETE;
    if (extensions) {
        extensions[*count] = (VkExtensionProperties){.specVersion = 1};
        memcpy(extensions[*count].extensionName, EXECUTABLES_EXTENSION, sizeof EXECUTABLES_EXTENSION);
    }
    ++*count;
    return result;
}

// Makes the device without the extension that only the layer has.
static VkResult create_plain_device(
    VkPhysicalDevice physical, VkDeviceCreateInfo info, const VkAllocationCallbacks *allocator, VkDevice *made) {
    VkPhysicalDeviceSubgroupProperties subgroup = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroup};
    next.GetPhysicalDeviceProperties2(physical, &properties);
    real_lanes = subgroup.subgroupSize;

    const char *names[info.enabledExtensionCount + 1];
    uint32_t kept = 0;
    for (uint32_t i = 0; i < info.enabledExtensionCount; i++)
        if (strcmp(info.ppEnabledExtensionNames[i], EXECUTABLES_EXTENSION))
            names[kept++] = info.ppEnabledExtensionNames[i];
    info.enabledExtensionCount = kept, info.ppEnabledExtensionNames = names;

    VkBaseOutStructure *feature = CHAINED(&info, PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR);
    VkBaseOutStructure *before = (void *)&info;
    while (before->pNext != feature) before = before->pNext;
    if (feature) before->pNext = feature->pNext;
    VkResult result = next.CreateDevice(physical, &info, allocator, made);
    before->pNext = feature;
    return result;
}
