import psutil
import pytest

from uvkbench.model import machine


@pytest.mark.parametrize(("limit", "expected"), [("4096\n", 4096), ("max\n", None), (f"{2**63}\n", None)])
def test_a_containers_limit_counts_where_it_is_lower(limit, expected, tmp_path, monkeypatch):
    (tmp_path / "limit").write_text(limit)
    monkeypatch.setattr(machine, "_CONTAINER_LIMITS", (tmp_path / "missing", tmp_path / "limit"))
    assert machine.memory_bytes() == (expected or psutil.virtual_memory().total)
