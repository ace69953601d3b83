// An entry is an element's key and its inverted index, so that entries all differ and the larger comes first.
#include "word_key.glsl"

bool precedes(uvec2 a, uvec2 b) { return mix(a.x > b.x, a.y > b.y, a.x == b.x); }
