"""Gives device durations to pytest-benchmark, which otherwise reads the wall clock."""

import json
from typing import Any

import pytest

from uvkbench.engine.result import Result

_reading = [0.0]


def device_time() -> float:
    """The clock that pytest-benchmark reads. It advances by one device sample in each of that plugin's rounds."""
    return _reading[0]


def use_device_clock(item: pytest.Item, group: str) -> None:
    # Only the closest marker counts, so a test's own would bring the wall clock back unless they are merged.
    options: dict[str, Any] = {"group": group}
    for marker in reversed(list(item.iter_markers("benchmark"))):
        options |= marker.kwargs
    item.add_marker(pytest.mark.benchmark(**{**options, "timer": device_time}), append=False)


def replay(benchmark: Any, result: Result) -> dict[str, Any] | None:
    """Feed the result's samples to pytest-benchmark, and return its JSON entry for them.

    This uses `pedantic`, the only entry point that does not calibrate itself against the clock.
    """
    samples = iter(result.samples_us)
    benchmark.extra_info.update({name: value for name, value in result.row.items() if value is not None})
    benchmark.pedantic(
        lambda: _reading.__setitem__(0, next(samples, 0.0) / 1e6),
        setup=lambda: _reading.__setitem__(0, 0.0),
        rounds=len(result.samples_us),
    )
    if benchmark.stats is None:
        return None
    entry: dict[str, Any] = json.loads(json.dumps(benchmark.stats.as_dict(include_data=True), default=str))
    return entry
