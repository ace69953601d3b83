"""Workgroups within the limits that every device allows."""

from uvkbench import by_device, ceil_div

# Every device allows this many workgroups along an axis.
MAX_GROUPS = 65535
# A local_size axis that on a phone includes 128, which is all that Vulkan guarantees.
PORTABLE_LOCAL_SIZES = by_device(software=256, mobile=[128, 256], desktop=256)


def spread(groups: int) -> tuple[int, int]:
    """Return an x and y count that give at least `groups` workgroups. The shader must skip the spare ones."""
    rows = ceil_div(groups, MAX_GROUPS)
    return ceil_div(groups, rows), rows
