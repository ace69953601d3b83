// A sum over one workgroup, whose size WORKGROUP is a power of two. All invocations must call it.
module sums;

groupshared float partial[WORKGROUP];

public float workgroupSum(float value, uint index) {
    partial[index] = value;
    for (uint step = WORKGROUP / 2; step > 0; step /= 2) {
        GroupMemoryBarrierWithGroupSync();
        if (index < step) partial[index] += partial[index + step];
    }
    GroupMemoryBarrierWithGroupSync();
    return partial[0];
}
