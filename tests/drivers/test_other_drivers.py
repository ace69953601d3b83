"""What other GPUs' drivers do, imitated over lavapipe. Device times are modelled, so no busy machine moves them."""

import random
from contextlib import contextmanager
from dataclasses import replace

import pytest
import real_devices as real
from drivers.imitation import MODEL, imitating, submissions, wait_as_modelled
from own_shaders import adding, write_shader
from several_passes import adding_three

import uvkbench
from uvkbench import Kernel, random_floats
from uvkbench.device.client import Submission
from uvkbench.engine.policies.self_test.diagnostics import failed_diagnostics
from uvkbench.engine.timing import bracketing, speed
from uvkbench.engine.timing.clock import held_clock
from uvkbench.engine.timing.limits import longest_run_seconds

AMD, ARM, INTEL = 0x1002, 0x13B5, 0x8086
HOT_US = MODEL["dispatch_us"] + MODEL["kernel_us"]
LANES = 8


@pytest.fixture(scope="module")
def shader(tmp_path_factory):
    return write_shader(tmp_path_factory.mktemp("shader"))


@pytest.fixture
def imitate(tmp_path, shader):
    """Opens such a device, and gives a function that measures a small kernel on it."""

    @contextmanager
    def opened(**settings):
        environment = imitating(tmp_path, **settings) | {"LP_NATIVE_VECTOR_WIDTH": str(32 * LANES)}
        with uvkbench.open_device(environment=environment, timeout=120) as device:

            def measure(local_size=64, offset=1.0, **options):
                [dispatch] = adding(shader, random_floats(64), offset=offset).steps
                kernel = Kernel(replace(dispatch, local_size=local_size, groups=-(-64 // local_size)))
                return uvkbench.measure(device, kernel, budget=0.005, **options)

            measure.device = device
            yield measure

    return opened


def flags(row):
    return set(row.flags) - {"noisy"}


def is_right(row):
    return (row.status, flags(row), row.median_us) == ("ok", set(), pytest.approx(HOT_US, rel=0.03))


def test_a_plain_gpu_keeps_kompute_and_has_no_flag(imitate):
    with imitate() as measure:
        row = measure()
    assert is_right(row) and row["backend"] == "kompute"


def test_amds_own_driver_states_a_workgroups_size_and_has_its_own_names(imitate):
    with imitate(vendor=AMD, executables="xgl", sizes=(4, 16)) as measure:
        rows = {size: measure(size, backend="vulkan") for size in (64, 16, 4)}
    # Four lanes do not fill a subgroup, so nothing tells its width.
    assert [row["subgroup_size_measured"] for row in rows.values()] == [LANES, LANES, None]
    assert all(is_right(row) for row in rows.values())
    assert (rows[64]["compiled_registers"], rows[64]["compiled_shared_bytes"]) == (24, 512)


@pytest.mark.parametrize(("stated", "where_none_count"), [(16, 16), (64, None)])
def test_a_stated_size_is_used_only_where_lanes_cannot_count_and_if_it_is_offered(imitate, stated, where_none_count):
    with imitate(executables="true", stated_lanes=stated, sizes=(4, 16)) as measure:
        measured = [measure(size, backend="vulkan")["subgroup_size_measured"] for size in (64, 2)]
    assert measured == [LANES, where_none_count]


def test_a_driver_that_empties_the_cache_at_each_barrier_has_its_hot_rows_flagged(imitate):
    with imitate(vendor=AMD, cache="radv") as measure:
        assert [flags(measure(backend=backend)) for backend in ("kompute", "vulkan")] == [{"not-hot"}] * 2
        assert flags(measure(cache="cold")) == set()


def test_a_tiler_is_timed_between_barriers_and_so_not_through_kompute(imitate):
    with imitate(timestamps="tiler") as measure:
        row = measure()
        assert is_right(row) and (row["backend"], row["timer"]) == ("vulkan", "timestamp")
        assert "host-timed" in measure(backend="kompute").flags


@pytest.mark.parametrize(
    "fault",
    [{"timestamps": "late"}, {"timestamps": "shifted"}, {"timestamp_scale": 0.8}, {"timestamp_scale": 1.3}],
    ids=str,
)
def test_timestamps_that_miss_a_part_of_the_work_are_not_used(imitate, fault):
    with imitate(**fault) as measure:
        if "timestamp_scale" in fault:
            wait_as_modelled(measure.device, fault["timestamp_scale"])
        row = measure(backend="vulkan", clocks="as-is")
    assert row["timer"] == "submit" and "host-timed" in row.flags and row.median_us >= HOT_US


@pytest.mark.parametrize("jitter_us", [300, 2000])
def test_without_timestamps_the_hosts_jitter_is_no_low_clock_but_a_slower_clock_is(imitate, monkeypatch, jitter_us):
    """The host's waits are made up from the model's times, since real ones would follow this machine's load."""
    draw, slowdown = random.Random(jitter_us).uniform, [1.0]
    with imitate() as measure:
        device, submit = measure.device, measure.device.submit

        def on_a_jittery_host(plans, timestamps=False):
            spans = [(one.ticks[-1][-1][1] - one.ticks[0][0][0]) / 1000 for one in submit(plans, True)]
            return [Submission((slowdown[0] * span + 200 + draw(0, jitter_us)) / 1e6, []) for span in spans]

        monkeypatch.setattr(device, "submit", on_a_jittery_host)
        device.capabilities = replace(device.capabilities, timestamp_bits=0)
        assert [flags(measure(backend="vulkan")) for _ in range(3)] == [{"host-timed"}] * 3
        slowdown[0] = 1.6
        assert flags(measure(backend="vulkan")) == {"host-timed", "low-clock"}


@pytest.mark.parametrize(
    ("probes", "by", "empty"),
    [
        (("twin", "inspection", "empty", "checksum"), "error", ["subgroup_size_measured", "empty_dispatch_us"]),
        (("kernel-twin", "kernel-inspection", "sweep", "laps"), "crash", ["subgroup_size_measured"]),
    ],
    ids=["of the device", "of a kernel"],
)
def test_a_failed_diagnostic_costs_no_result_and_no_check(imitate, capsys, probes, by, empty):
    with imitate(fail=probes, fail_by=by, executables="true", sizes=(4, 16)) as measure:
        row = measure(backend="vulkan")
        assert is_right(row) and row["checked_runs"] >= 3
        assert {row.get(column) for column in [*empty, "compiled_registers"]} == {None}
        assert measure(offset=2.0, backend="vulkan").status == "wrong"
        said = set(measure.device.failed_diagnostics.values())
    assert {line.partition("), ")[2] for line in capsys.readouterr().err.splitlines()} == said
    assert len(said) == len(probes) and all(("died" if by == "crash" else "VkError") in line for line in said)


def test_a_probe_that_is_the_measurement_is_named_and_passes_do_without(imitate, shader):
    with imitate(fail=("empty", "sweep"), timestamps="none", type="cpu") as measure:
        assert "needs a sweep of memory" in measure(cache="cold").reason
        assert "needs an empty dispatch" in measure(timer="submit-minus-empty").reason
        row = uvkbench.measure(measure.device, adding_three(shader), passes=True, budget=0.001)
    assert row.status == "ok" and row.passes.empty


def test_a_phones_long_or_restored_runs_are_hot_too(imitate, shader):
    """The load's sweep comes before every turn."""
    x = random_floats(64)
    with imitate(vendor=ARM, kernel_us=8000) as measure:
        kernels = adding(shader, x), adding(shader, x, initial=x)
        rows = [uvkbench.measure(measure.device, kernel, budget=0.005) for kernel in kernels]
    assert [row.median_us for row in rows] == pytest.approx([8000] * 2, rel=0.01)


def test_a_host_that_wakes_late_shortens_no_load_and_lengthens_no_prediction(imitate, monkeypatch, tmp_path):
    with imitate(vendor=ARM, log=True) as measure:
        device, submit = measure.device, measure.device.submit
        assert bracketing.timestamps_work(device)

        def late(*given, **how):
            return [one._replace(seconds=one.seconds + 0.02) for one in submit(*given, **how)]

        monkeypatch.setattr(device, "submit", late)
        rate, facts = speed.operations_per_second(device, False), speed.loop_facts(device)
        held_clock(device)
    # Each core takes one workgroup of 128, and a step is three operations.
    assert rate == pytest.approx(MODEL["cores"] * 128 * 3 / MODEL["work_ns"] * 1e9, rel=0.01)
    assert facts.seconds_per_trip == pytest.approx(MODEL["chase_ns"] / 1e9, rel=0.1)
    loads = [one.microseconds for one in submissions(tmp_path) if set(one.sequence) == {"spin", "sweep"}]
    assert loads and 3000 <= min(loads) <= max(loads) < 6000


def test_without_the_load_a_row_is_timed_and_flagged_and_doctor_says_why(imitate):
    with imitate(fail=("spin", "chase", "busy"), driver="fails at the survey") as measure:
        row = measure(backend="vulkan")
        said = " ".join(failed_diagnostics(measure.device))
    assert (row.status, flags(row), row["canary_us"]) == ("ok", {"host-timed", "unknown-clock"}, None)
    assert all(f"{name} failed" in said for name in ("the canary", "the probe of loops", "its cores or their order"))


def test_a_run_that_intels_watchdog_would_end_is_refused(imitate, shader):
    with imitate(vendor=INTEL, watchdog_ms=640, kernel_us=700_000) as measure:
        kernel = adding(shader, random_floats(64))
        kernel.steps[0].loop_iterations = 60_000
        kernel.steps[0].usual_iterations = int(0.7e9 / MODEL["chase_ns"])
        row = uvkbench.measure(measure.device, kernel, clocks="as-is", budget=0.005)
    assert row.status == "unsupported" and "the limit is 0.32 s" in row.reason


@pytest.mark.parametrize("backend", ["kompute", "vulkan"])
def test_a_run_that_the_watchdog_ends_is_an_error_and_costs_no_other_case(imitate, backend):
    with imitate(type="cpu", watchdog_ms=640, kernel_us=20_000, kernel_groups=1) as measure:
        rows = [measure(size, backend=backend) for size in (1, 64)]
    assert [row.status for row in rows] == ["error", "ok"] and "lost" in rows[0].reason.lower()


@pytest.mark.parametrize(
    ("device", "system", "seconds"),
    [
        *((real.INTEL, "linux", 0.32), (real.INTEL, "win32", 1), (real.APPLE, "darwin", 0.25)),
        *((real.VALHALL, "linux", 0.25), (real.RDNA, "linux", 1), (real.NVIDIA, "win32", 1)),
    ],
)
def test_a_run_may_take_half_of_the_tightest_watchdog(device, system, seconds):
    assert longest_run_seconds(replace(device, system=system)) == seconds


@pytest.mark.parametrize("vendor", [INTEL, ARM], ids=["desktop", "board"])
def test_a_governor_that_minds_every_gap_is_found_out(imitate, vendor):
    with imitate(vendor=vendor, governor="pixel") as measure:
        row = measure()
        assert row["backend"] == "vulkan"
        canary_us = row["canary_us"] * row["clock_ratio"]
    # Here the load is a Python thread's, which a busy machine can hold up. The full clock must be known all the same.
    assert canary_us == pytest.approx(MODEL["dispatch_us"] + 8000 * MODEL["work_ns"] / 1000, rel=0.02)
    assert is_right(row) or "low-clock" in row.flags
