"""Workgroups within the limits that every device allows."""

from uvkbench import by_device, ceil_div

# Every device allows this many workgroups along an axis.
MAX_GROUPS = 65535
# A local_size axis that reaches down, on a phone, to the least that a device may offer.
PORTABLE_LOCAL_SIZES = by_device(software=256, mobile=[128, 256], desktop=256)


def spread(groups: int) -> tuple[int, int]:
    """At least this many workgroups, in as few rows as the limit allows. The shader skips the spare ones."""
    rows = ceil_div(groups, MAX_GROUPS)
    return ceil_div(groups, rows), rows
