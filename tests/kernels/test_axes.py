import runpy
from dataclasses import replace

import pytest
import real_devices

from uvkbench import UsageError, by_device, sweep
from uvkbench.model import paths

SOFTWARE = replace(real_devices.NVIDIA, device_type="cpu")
KINDS = (SOFTWARE, real_devices.VALHALL, real_devices.NVIDIA)


def declared(**arguments):
    return sweep(**arguments)(lambda: None).uvk_sweep


def sizes(one, **asked):
    return [[case["n"] for case in one.cases("quick", asked, device)] for device in KINDS]


@pytest.mark.parametrize(
    ("n", "expected"),
    [
        (by_device(software=1, mobile=[2, 3], desktop=4), [[1], [2, 3], [4]]),
        (by_device(mobile=2, desktop=4), [[2], [2], [4]]),
        (by_device(software=[], desktop=4), [[], [4], [4]]),
    ],
)
def test_each_kind_of_device_gets_its_values_unless_others_are_asked_for(n, expected):
    for one in declared(n=n), declared(quick={"variant": {"a": {"n": n}}}):
        assert sizes(one) == sizes(one, n=["auto"]) == expected
        assert sizes(one, n=[7]) == [[7]] * 3
        assert set(one.values()["n"]) == {size for kind in expected for size in kind}
        assert "whole numbers" in one.why_illegal("n", "many")


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="`describe` takes a dict"):
        declared(describe=["a", "b"])
    with pytest.raises(UsageError, match="'b', which is not a variant"):
        declared(variant=["a"], describe={"b": "text"})
    with pytest.raises(UsageError, match="a line of text"):
        declared(variant=["a"], describe={"a": 1})
    with pytest.raises(UsageError, match="list of values"):
        by_device(desktop={"n": [1]})


@pytest.mark.parametrize("path", sorted(paths.BENCHMARKS.glob("bench_*.py")), ids=lambda path: path.stem)
def test_every_built_in_variant_is_described(path):
    one = runpy.run_path(str(path))[path.stem.replace("bench", "test", 1)].uvk_sweep
    assert set(one.descriptions) == set(one.values().get("variant", ()))
