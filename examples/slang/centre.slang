// Subtracts an array's mean from it, in two passes. Each workgroup of `add` sums its share of the array, and each
// workgroup of `subtract` adds those sums up.
import sums;

StructuredBuffer<float> x;
RWStructuredBuffer<float> shares;
RWStructuredBuffer<float> y;
uniform uint groups;

[shader("compute")]
[numthreads(WORKGROUP, 1, 1)]
void add(uint3 group: SV_GroupID, uint index: SV_GroupIndex, uniform uint n) {
    float sum = 0;
    for (uint i = group.x * WORKGROUP + index; i < n; i += groups * WORKGROUP) sum += x[i];
    sum = workgroupSum(sum, index);
    if (index == 0) shares[group.x] = sum;
}

[shader("compute")]
[numthreads(WORKGROUP, 1, 1)]
void subtract(uint3 group: SV_GroupID, uint index: SV_GroupIndex, uniform uint n) {
    float sum = 0;
    for (uint i = index; i < groups; i += WORKGROUP) sum += shares[i];
    float mean = workgroupSum(sum, index) / n;
    for (uint i = group.x * WORKGROUP + index; i < n; i += groups * WORKGROUP) y[i] = x[i] - mean;
}
