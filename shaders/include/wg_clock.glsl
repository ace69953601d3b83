// Lets each workgroup time itself, for `--timer shader`. Define WG_CLOCK_BINDING first, bind a Scratch of
// (workgroups, 3) words there, and name it as the Kernel's `clock_readings`. Needs shaderDeviceClock.
#ifndef UVK_WG_CLOCK_GLSL
#define UVK_WG_CLOCK_GLSL
#extension GL_EXT_shader_realtime_clock : require
#extension GL_KHR_memory_scope_semantics : require

struct ClockReading {
    uint start;
    uint stop;
    uint had_work;
};
layout(binding = WG_CLOCK_BINDING) writeonly buffer ClockReadings { ClockReading wg_clock_readings[]; };

// Every invocation calls both functions, in uniform control flow, and passes what the first returns to the second.
uint wg_clock_start() {
    uint start = clockRealtime2x32EXT().x;
    barrier();
    return start;
}

void wg_clock_stop(uint start, bool had_work) {
#ifndef WG_CLOCK_NO_FENCE
    // A store instruction finishes before its data reaches memory. Without this fence the time would omit that delay.
    memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
#endif
    barrier();
    if (gl_LocalInvocationIndex == 0u) {
        uint stop = clockRealtime2x32EXT().x;
        uint group = (gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y) * gl_NumWorkGroups.x + gl_WorkGroupID.x;
        wg_clock_readings[group] = ClockReading(start, stop, uint(had_work));
    }
}

#endif
