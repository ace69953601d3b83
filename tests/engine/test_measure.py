"""`uvkbench.measure`, as a script or a notebook calls it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from own_shaders import adding, write_shader

import uvkbench
from uvkbench import Dispatch, Kernel, Output, ceil_div, measure, random_array
from uvkbench.results.schema import COLUMNS

X = random_array(1000)


def test_a_script_gets_a_checked_time_without_pytest():
    script = (
        "import sys, uvkbench\n"
        "with uvkbench.open_device('lavapipe:8') as device:\n"
        "    print(uvkbench.measure(device, 'argmax', uvkbench.random_array(999), variant='subgroup', local_size=32))\n"
        "assert not {'pytest', '_pytest', 'pytest_benchmark'} & set(sys.modules)\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    [line] = done.stdout.splitlines()
    assert line.startswith("argmax ") and "local_size=32" in line and " us (" in line


@pytest.mark.parametrize("backend", ["auto", "kompute", "vulkan"])
def test_a_result_holds_its_samples_and_their_interval(lavapipe, tmp_path, backend):
    result = measure(lavapipe, adding(write_shader(tmp_path), X), backend=backend)
    assert (result.status, result.reason, result["backend"]) == ("ok", "", backend.replace("auto", "kompute"))
    assert result.median_us == pytest.approx(np.median(result.samples_us), rel=1e-5)
    assert result.ci_low_us <= result.median_us <= result.ci_high_us


def test_a_wrong_kernel_has_a_reason_and_no_time(lavapipe, tmp_path):
    result = measure(lavapipe, adding(write_shader(tmp_path), X, offset=2.0))
    assert result.status == "wrong" and "1,000 of 1,000 elements differ" in result.reason
    assert (result.median_us, result.ci_low_us, result.ci_high_us, result.samples_us) == (None, None, None, [])
    assert "wrong: 1,000 of" in repr(result)


def test_what_cannot_run_is_a_result_too(lavapipe, tmp_path):
    assert measure(lavapipe, "argmax", X, subgroup_size=64).status == "unsupported"
    broken = measure(lavapipe, adding(write_shader(tmp_path, "void main() { nonsense }"), X))
    assert broken.status == "error" and "mine.comp:2" in broken.reason


def test_results_make_a_table_that_can_be_ranked(lavapipe):
    results = [measure(lavapipe, "argmax", X, variant="subgroup", local_size=size) for size in (16, 64, 4096)]
    table = pd.DataFrame(results)
    assert set(COLUMNS) <= set(table.columns)
    assert table["local_size"].tolist() == [16, 64, 4096] and table["n"].tolist() == [1000] * 3
    assert table["status"].tolist() == ["ok", "ok", "unsupported"]
    again = measure(lavapipe, "argmax", X, local_size=table["local_size"][0], variant=table["variant"][0])
    assert again["kernel_digest"] == table["kernel_digest"][0] != table["kernel_digest"][1]


def test_a_device_works_in_another_thread_and_outlives_the_thread_that_opened_it():
    options = {"timer": "submit", "cache": "cold", "clocks": "as-is"}
    with ThreadPoolExecutor(1) as pool:
        device = pool.submit(uvkbench.open_device, "lavapipe:4").result()
        result = pool.submit(measure, device, "argmax", X, budget=0.001, **options).result()
    with ThreadPoolExecutor(1) as pool, device:
        assert measure(device, "argmax", X, budget=0.001).status == "ok"
        pool.submit(device.close).result()
    assert result.status == "ok" and {name: result[name] for name in options} == options


def test_a_users_family_is_found_by_name_and_sized_from_the_device(lavapipe, tmp_path):
    shader = write_shader(tmp_path)

    @uvkbench.family
    def one_more(x, capabilities, subgroups=2):
        size, y = subgroups * capabilities.subgroup_size, Output(len(x), reference=lambda: x + 1)
        return Kernel(Dispatch(shader, [x, y], groups=ceil_div(len(x), size), local_size=size, push=[len(x)]))

    result = measure(lavapipe, "one_more", X, subgroups=3)
    assert [result[name] for name in ("status", "benchmark", "local_size", "subgroups")] == ["ok", "one_more", 24, 3]
    np.testing.assert_array_equal(uvkbench.evaluate(lavapipe, one_more, X), X + 1)


@pytest.mark.parametrize(
    ("prefers", "options", "expected"),
    [
        ({"local_size": 32, "offset": 2.0}, {}, (32, 2.0)),
        ({"local_size": 32, "offset": 2.0}, {"offset": 3.0}, (16, 3.0)),
        ({"local_size": 1 << 20, "offset": 2.0}, {}, (16, 1.0)),
        ({"fills": 1, "offset": 2.0}, {}, (16, 2.0)),
        ({"fills": 1, "offset": 2.0}, {"backend": "kompute"}, (16, 1.0)),
    ],
)
def test_preferred_axes_yield_to_the_caller_and_to_the_device(lavapipe, tmp_path, prefers, options, expected):
    shader = write_shader(tmp_path)

    @uvkbench.family(prefers=lambda device, x, **_: prefers if len(x) == len(X) else {})
    def shifted(x, local_size=16, offset=1.0, fills=0):
        y = Output(len(x), reference=lambda: x + offset)
        launch = {"groups": ceil_div(len(x), local_size), "local_size": local_size, "push": [len(x)]}
        # Kompute cannot fill.
        return Kernel(*[uvkbench.Fill(y, 0)] * fills, Dispatch(shader, [x, y], constants={"OFFSET": offset}, **launch))

    result = measure(lavapipe, shifted, X, **options)
    assert (result.status, result["local_size"], result["offset"]) == ("ok", *expected)
    np.testing.assert_array_equal(uvkbench.evaluate(lavapipe, "shifted", X, **options), X + expected[1])
    np.testing.assert_array_equal(uvkbench.evaluate(lavapipe, "shifted", X[:5]), X[:5] + 1)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["argmin", X], {}, "argmin"),
        (["argmax"], {}, "missing"),
        (["argmax", X], {"colour": 1}, "colour"),
        (["argmax", X], {"timer": "sundial"}, "sundial"),
        (["argmax", X], {"budget": -1}, "budget"),
        (["argmax", X], {"cache": "warm"}, "warm"),
        (["argmax", X], {"n": 5}, "n is 5"),
        ([X], {}, "a benchmark's name or a Kernel"),
    ],
)
def test_bad_arguments_are_named(lavapipe, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        measure(lavapipe, *arguments, **options)


def test_ab_refuses_a_bad_subgroup_size_as_measure_does(lavapipe, tmp_path):
    kernel = adding(write_shader(tmp_path), X)
    with pytest.raises(ValueError, match="subgroup_size must be a whole number"):
        uvkbench.ab(lavapipe, kernel, kernel, subgroup_size=0)


def test_threads_that_share_a_device_take_turns(lavapipe):
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda size: measure(lavapipe, "argmax", X[:size], budget=0.001), range(5, 11)))
    assert [(result.status, result["n"]) for result in results] == [("ok", size) for size in range(5, 11)]


def test_a_row_names_the_problem_that_was_measured(lavapipe, tmp_path):
    def problem(*arguments, **axes):
        result = measure(lavapipe, *arguments, budget=0.001, **axes)
        assert result.status == "ok"
        return {name: result[name] for name in result["problem_axes"].split()}

    def pieces(parts: list, more: np.ndarray, n=100):
        return adding(write_shader(tmp_path), np.concatenate([*parts, more])[:n])

    a, b = np.ones((3, 5), np.float32), np.ones((5, 7), np.float32)
    assert problem("matmul", a, b).items() >= {"m": 3, "n": 7, "k": 5}.items()
    assert problem("argmax", x=b).items() >= {"dtype": "f32", "rows": 5, "n": 7}.items()
    assert problem(pieces, [X[:3], X[:4]], X[:9], 11) == {"n": 11}


def test_a_result_too_large_for_its_type_is_rightly_infinite(lavapipe):
    large = np.float16([60000, 1])
    assert measure(lavapipe, "rms_norm", large, large, budget=0.001).status == "ok"


def test_a_preference_stands_in_for_defaults_that_cannot_run(lavapipe, tmp_path):
    @uvkbench.family(prefers=lambda device, **_: {"way": "this"})
    def picky(x, way="that"):
        if way == "that":
            raise uvkbench.Unsupported("not that way")
        return adding(write_shader(tmp_path), x)

    assert [measure(lavapipe, picky, X, **axes).status for axes in ({}, {"way": "that"})] == ["ok", "unsupported"]
