import dataclasses

import numpy as np
import pytest
from harness import check

from uvkbench import Unsupported, evaluate
from uvkbench.kernels import mad
from uvkbench.model.capabilities import MatrixShape
from uvkbench.model.errors import WrongResult

MATRIX_TYPES = [("f16", "f32"), ("f16", "f16"), ("i8", "i32")]


@pytest.mark.parametrize(("dtype", "feature"), [("f32", None), ("i32", None), ("f16", "shaderFloat16")])
def test_multiply_adds_are_exact(device, dtype, feature):
    kernel = mad.kernel("fma", dtype, streams=201, iterations=3, local_size=48)
    if feature and feature not in device.capabilities.features:
        with pytest.raises(Unsupported, match=feature):
            check(device, kernel)
    else:
        check(device, kernel)


def test_doubles(lavapipe):
    check(lavapipe, mad.kernel("fma", "f64", streams=70))


@pytest.mark.parametrize("name", ["new_lavapipe", "swiftshader"])
def test_dot_products(driver, new_glslang, name):
    check(driver(name), mad.kernel("dot", streams=70, iterations=2))


@pytest.mark.parametrize(("dtype", "accumulator"), MATRIX_TYPES)
def test_matrices(driver, new_glslang, dtype, accumulator):
    device = driver("new_lavapipe")
    check(device, mad.kernel("matrix", dtype, accumulator, None, 67, 3, 24, device.capabilities))


def test_f16_stays_exact_up_to_its_limit(lavapipe):
    check(lavapipe, mad.kernel("fma", "f16", streams=61, iterations=1900))
    with pytest.raises(Unsupported, match="at most 1,900 iterations"):
        mad.kernel("fma", "f16", iterations=1901)


@pytest.mark.parametrize("dtype", ["f32", "i32"])
def test_every_result_depends_on_the_loop_count(lavapipe, dtype):
    shorter, longer = (evaluate(lavapipe, "mad", dtype=dtype, iterations=count) for count in (4, 5))
    assert np.all(shorter != longer)


def test_more_workgroups_than_fit_along_an_axis(driver):
    check(driver("lavapipe4"), mad.kernel(streams=66_001, iterations=1, local_size=1))


def test_each_kernel_names_the_peak_that_it_measures_and_counts_its_operations(lavapipe):
    device = dataclasses.replace(lavapipe.capabilities, matrix_shapes=(MatrixShape(16, 8, 32, "i8", "i32"),))
    kernels = [mad.kernel(op, streams=10, iterations=3) for op in ("fma", "dot")]
    kernels.append(mad.kernel("matrix", "i8", streams=10, iterations=3, capabilities=device))
    assert [(kernel.peak_of, kernel.operations // 30) for kernel in kernels] == [
        ("arithmetic", 2 * 512),
        ("arithmetic", 8 * 512),
        ("matrix", 32 * 2 * 16 * 8 * 32),
    ]


@pytest.mark.parametrize(
    ("name", "axes", "reason"),
    [
        ("lavapipe4", {}, "lists no cooperative matrix of f16 summed in f32"),
        ("new_lavapipe", {"shape": "16x16x16"}, "it lists 8x8x8"),
        ("new_lavapipe", {"local_size": 12}, "multiple of 8"),
    ],
)
def test_matrices_that_the_device_lacks(driver, name, axes, reason):
    with pytest.raises(Unsupported, match=reason):
        evaluate(driver(name), "mad", op="matrix", **axes)


@pytest.mark.parametrize(
    "axes", [{"op": "add"}, {"dtype": "i8"}, {"accumulator": "f16"}, {"iterations": 0}, {"streams": 1.5}]
)
def test_bad_arguments(lavapipe, axes):
    with pytest.raises(ValueError, match=next(iter(axes))):
        evaluate(lavapipe, "mad", **axes)


@pytest.mark.parametrize(
    ("op", "old", "new"),
    [
        ("fma", "iteration = 0u", "iteration = 1u"),
        ("fma", "step = 0u", "step = 2u"),
        ("fma", "fma(chains[i], FACTOR, term)", "chains[i] + term"),
        ("fma", "stream >= streams", "stream >= streams - 1u"),
        ("dot", "j < 4u", "j < 3u"),
        ("matrix", "iteration = 0u", "iteration = 1u"),
        ("matrix", "step = 0u", "step = 2u"),
        ("matrix", "min(first + per_group, streams)", "min(first + per_group, streams - 1u)"),
    ],
)
def test_the_benchmark_catches_skipped_work(driver, new_glslang, mutate, op, old, new):
    device = driver("new_lavapipe")
    mutate("mad/matrix.comp" if op == "matrix" else "mad/arithmetic.comp", old, new)
    with pytest.raises(WrongResult):
        check(device, mad.kernel(op, streams=64, iterations=2, capabilities=device.capabilities))
