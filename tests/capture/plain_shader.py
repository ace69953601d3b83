"""What the shader of the scenario `plain` declares. A test gives the same declarations another body."""

DECLARATIONS = """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float GAIN = 1.0;
layout(constant_id = 2) const bool NEGATE = false;
layout(constant_id = 7) const int STEP = 0;
layout(push_constant) uniform Push { uint n; float scale; int shift; vec2 pair; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 2) uniform Settings { vec4 weights; uint pick; };
"""
