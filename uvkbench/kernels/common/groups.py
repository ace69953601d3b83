"""Workgroups within the limits that every device allows."""

from uvkbench import by_device, ceil_div

# Every device allows this many workgroups along an axis.
MAX_GROUPS = 65535
# Every device allows a workgroup of this size, and it is a whole number of subgroups on all of them.
GUARANTEED_LOCAL_SIZE = 128
# A local_size axis with a value that every phone can run.
PORTABLE_LOCAL_SIZES = by_device(software=256, mobile=[GUARANTEED_LOCAL_SIZE, 256], desktop=256)
# Subgroups with fewer lanes count as narrow. shaders/scan/slabs.glsl has room for a slab per four invocations.
FEWEST_LANES = 4


def spread(groups: int) -> tuple[int, int]:
    """Return an x and y count that give at least `groups` workgroups. The shader must skip the spare ones."""
    rows = ceil_div(groups, MAX_GROUPS)
    return ceil_div(groups, rows), rows
