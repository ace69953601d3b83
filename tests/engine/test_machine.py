import os

import psutil
import pytest

from uvkbench.model import machine, memory


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/jobs/7", "jobs/7/memory.max"),
        ("0::/jobs/7", "jobs/memory.max"),
        ("5:cpu,cpuacct:/\n4:memory:/seen/from/outside", "memory/memory.limit_in_bytes"),
    ],
)
@pytest.mark.parametrize(("limit", "expected"), [("4096\n", 4096), ("max\n", None), (f"{2**63}\n", None)])
def test_a_groups_limit_counts_where_it_is_lower(membership, file, limit, expected, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(limit)
    (tmp_path / "cgroup").write_text(membership + "\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.memory_bytes() == (expected or psutil.virtual_memory().total)


def test_only_the_allowed_cores_count():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert machine.cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
