from dataclasses import replace

import pytest

from uvkbench.engine.timing import clock


@pytest.fixture(autouse=True)
def quick_to_settle(monkeypatch):
    """The model's clock needs no time for that."""
    monkeypatch.setattr(clock, "DESKTOP", replace(clock.DESKTOP, settle=0.05))
