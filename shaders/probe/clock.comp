// A spin that times itself, to calibrate the shader clock against timestamps. Needs shaderDeviceClock.
#version 450
#extension GL_GOOGLE_include_directive : require
#define WG_CLOCK_BINDING 0
#include "wg_clock.glsl"
#include "spin.glsl"

void main() {
    uint start = wg_clock_start();
    if (spin()) wg_clock_readings[gl_WorkGroupID.x].had_work = 1u;
    wg_clock_stop(start, true);
}
