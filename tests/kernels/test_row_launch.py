"""What the row families choose for a shape and a device."""

from dataclasses import replace

import numpy as np
import pytest
import real_devices
from hypothesis import given, settings, strategies as st

from uvkbench import evaluate, random_array
from uvkbench.kernels import find_family
from uvkbench.model.family import preferred

GPU = real_devices.NVIDIA


def arrays_for(family, shape, dtype="f4"):
    x = np.broadcast_to(np.zeros(1, dtype), shape)
    return [x, x[0]] if family == "rms_norm" else [x]


def chosen(family, shape, device=GPU, **axes):
    return preferred(find_family(family), arrays_for(family, shape), axes, device)


@pytest.mark.parametrize(
    ("family", "shape", "axes", "variant"),
    [
        *((family, (100_000, 61), {}, "team") for family in ("argmax", "softmax", "rms_norm", "topk")),
        ("argmax", (1, 5000), {}, "grid"),
        ("softmax", (4096, 4096), {}, "subgroup"),
        ("softmax", (3, 40_000), {}, "reread"),
        ("softmax", (3, 400_000), {}, None),
        ("topk", (5000, 3000), {"k": 2}, "team"),
        ("topk", (5000, 3000), {"k": 40}, "subgroup"),
        ("softmax", (100_000, 61), {"local_size": 64}, None),
    ],
)
def test_the_variant_follows_the_shape(family, shape, axes, variant):
    assert chosen(family, shape, **axes).get("variant") == variant


def test_rows_get_more_lanes_while_cores_would_idle():
    sizes = [chosen("argmax", (2000, 100), replace(GPU, cores=cores))["team_size"] for cores in (4, 60, 400)]
    assert sizes == [4, 8, 32]


def test_a_long_row_is_shared_among_about_as_many_workgroups_as_there_are_cores():
    softmax, [x] = find_family("softmax"), arrays_for("softmax", (1, 131_072))
    for cores in (64, 128, 256):
        kernel = softmax(x, **chosen("softmax", x.shape, replace(GPU, cores=cores)))
        assert [np.prod(step.groups) for step in kernel.dispatches] == [cores, cores]


def test_topk_takes_narrower_workgroups_once_they_fill_the_device():
    sizes = [chosen("topk", (rows, 4096), replace(GPU, cores=100), k=40)["local_size"] for rows in (300, 4000)]
    assert sizes == [256, 128]


@pytest.mark.parametrize("family", ["argmax", "softmax", "rms_norm", "topk"])
@settings(max_examples=60)
@given(
    device=st.sampled_from(real_devices.ALL),
    n=st.integers(0, 15).flatmap(lambda bits: st.integers(1 << bits, 2 << bits)),
    rows=st.sampled_from([1, 50, 100_000]),
    dtype=st.sampled_from(["f4", "f2"]),
    k=st.sampled_from([1, 3, 40, 256]),
)
def test_the_choice_is_legal_and_fits_the_device(family, device, n, rows, dtype, k):
    given = {"k": min(k, n)} if family == "topk" else {}
    axes = preferred(find_family(family), arrays_for(family, (rows, n), dtype), given, device)
    find_family(family)(*arrays_for(family, (1, n), dtype), **given, **axes)
    assert axes.get("local_size", 1) <= device.max_workgroup()
    assert axes.get("team_size", 1) <= min(device.subgroup_size_range or [device.subgroup_size])


def test_many_short_rows_by_default(lavapipe):
    x = random_array((300, 37))
    np.testing.assert_array_equal(evaluate(lavapipe, "argmax", x), x.argmax(axis=1))
    np.testing.assert_array_equal(evaluate(lavapipe, "topk", x, k=2), np.argsort(-x, kind="stable")[:, :2])
