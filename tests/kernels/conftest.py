"""Fixtures that keep the families' tests from compiling and running the same pipeline more often than they need to."""

import pytest

from uvkbench.engine.checking import verify
from uvkbench.engine.running import probes

OTHER_DRIVERS = ["swiftshader", "reports32runs16"]


@pytest.fixture(params=["lavapipe8", *OTHER_DRIVERS])
def device(request, driver):
    """Three drivers, which run 8, 4 and 16 lanes. test_quick_preset.py runs every family on lavapipe at 4 lanes."""
    return driver(request.param)


@pytest.fixture(params=OTHER_DRIVERS)
def other_device(request, driver):
    """The drivers of `device` other than `lavapipe`, for one hard example of a property that is tested on lavapipe."""
    return driver(request.param)


@pytest.fixture
def few_runs(monkeypatch):
    """A check runs its kernel three times and not up to 32. This suits tests that look for no race."""
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 1e-9)


@pytest.fixture
def mutate(mutate, monkeypatch):
    """After a wrong result, the engine would compile the shader again to learn whether the driver cut a loop short.

    That only adds a hint to the message, which tests/engine/test_loop_cap.py covers.
    """
    monkeypatch.setattr(probes, "passes_cut_short", lambda device, work: [])
    return mutate
