"""More workgroups than fit along one axis."""

from uvkbench import ceil_div

# Every device allows this many workgroups along an axis.
MAX_GROUPS = 65535


def spread(groups: int) -> tuple[int, int]:
    """At least this many workgroups, in as few rows as the limit allows. The shader skips the spare ones."""
    rows = ceil_div(groups, MAX_GROUPS)
    return ceil_div(groups, rows), rows
