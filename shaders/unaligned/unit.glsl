// What each variant reads and writes memory in, and the constants that both shaders take.
#extension GL_EXT_control_flow_attributes : require

#if defined(VARIANT_bytes)
#define UNIT uint8_t
#define UNIT_BYTES 1u
#elif defined(VARIANT_words)
#define UNIT uint
#define UNIT_BYTES 4u
#else
#define UNIT uvec4
#define UNIT_BYTES 16u
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint OFFSET = 0u;
layout(constant_id = 2) const bool STORES = false;
