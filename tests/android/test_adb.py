"""The real adb, a real adbd and the real agent, against lavapipe."""

import json
import signal
import time

import android_lab
import harness
import pandas as pd
import pytest
import sandbox
from android_lab import Phone, wait_until
from drivers.imitation import MODEL, imitating, submissions
from harness import finished
from own_shaders import write_robust_benchmark
from several_passes import NAMES, write_benchmark

import uvkbench

SMALL = ("argmax", "--axis", "variant=subgroup", "--axis", "local_size=32", "--max-time", 0.01)
ONE = (*SMALL, "--axis", "n=4096")
SIZES = list(range(1000, 1016))
MANY = (*SMALL, "--axis", f"n={','.join(map(str, SIZES))}")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if reason := android_lab.why_not_isolated():
        pytest.skip(f"adbd has no authentication, and cannot be isolated here: {reason}")
    harness.require((sandbox.PROGRAMS / "adbd").exists(), "adbd (scripts/unpack-adb.sh)")
    opened = android_lab.Lab(tmp_path_factory.mktemp("lab"))
    Phone(opened), Phone(opened)
    yield opened
    opened.close()


@pytest.fixture
def phone(lab):
    """The only one that is plugged in. Nothing may be left on it afterwards."""
    first = lab.phones[0]
    first.cable("plug")
    yield first
    for one in lab.phones:
        one.cable("unplug")
        one.cable("delay", 0)
    wait_until(lambda: not lab.processes("uvkbench-agent") and not first.files)
    first.reset()


def until_a_new_row(lab, folder, *arguments, **options):
    results = folder / "results.csv"
    before = results.read_text().count("\n") if results.exists() else 1
    process = lab.start("-m", "uvkbench", "run", *arguments, "--out", folder, **options)
    wait_until(lambda: results.exists() and results.read_text().count("\n") > before)
    return process


def run_until_first_row(lab, folder, *arguments):
    return until_a_new_row(lab, folder, *MANY, *arguments)


def refusal(done):
    assert (done.returncode, done.stderr.count("uvkbench: ")) == (2, 1), done.stderr
    return " ".join(done.stderr.split())


def test_adb_lists_several_phones_and_puts_them_into_one_csv_with_the_desktop(lab, phone, tmp_path):
    other = lab.phones[1]
    other.cable("plug")
    message = refusal(lab.cli("run", *ONE, "--device", "adb://", "--out", tmp_path))
    assert phone.selector in message and other.selector in message
    devices = ("--device", "0", "--device", phone.selector, "--device", other.selector)
    done = lab.cli("run", *ONE, *devices, "--out", tmp_path)
    rows = uvkbench.load(tmp_path)
    assert (done.returncode, rows["status"].tolist(), rows["device"].nunique()) == (0, ["ok"] * 3, 3)
    [far] = rows[rows["device"].str.endswith(f"@ {phone.serial}")].itertuples()
    assert (far.backend, far.thermal_status, far.gpu_clock_mhz) == ("vulkan", 0, 680)
    recorded = (tmp_path / "run.json").read_text()
    assert all(fact in recorded for fact in ("Acme Phone 7", "AC8550", '"14"'))
    assert (tmp_path / "report.html").exists()


def test_a_phone_times_passes_and_races_a_robust_kernel_against_a_plain_one(lab, phone, tmp_path):
    (tmp_path / "robust").mkdir()
    benchmarks = write_benchmark(tmp_path), write_robust_benchmark(tmp_path / "robust")
    done = lab.cli("run", *benchmarks, "--passes", "--max-time", 0.001, "--device", "adb://", "--out", tmp_path / "run")
    assert (done.returncode, uvkbench.load(tmp_path / "run")["status"].tolist()) == (0, ["ok"] * 4)
    passes = pd.read_csv(tmp_path / "run/passes.csv").query("benchmark == 'three'")
    assert passes["pass"].tolist() == NAMES * 2
    assert passes["device"].str.endswith(f"@ {phone.serial}").all() and (passes["median_us"] > 0).all()


def test_the_quick_preset_passes_over_adb(lab, phone, tmp_path):
    """These families between them make every kind of Vulkan call."""
    families = ("copy", "fence", "image", "overhead", "transfer")
    options = ("--max-time", 0.001, "--timeout", 120, "--device", f"{phone.selector}/lavapipe:4", "--out", tmp_path)
    assert lab.cli("run", *families, "--axis", "n=4096", *options).returncode == 0
    rows = uvkbench.load(tmp_path)
    assert set(rows["status"]) == {"ok"} and set(rows["benchmark"]) == set(families) and len(rows) > 20
    assert set(rows["timer"]) == {"timestamp", "submit", "pipeline"}


def test_every_command_works_over_adb(lab, phone, tmp_path):
    device = ("--device", phone.selector)
    tested = lab.cli("doctor", *device, "--self-test", "--report", tmp_path / "self-test.json")
    assert tested.returncode == 0 and "ok       direct back end" in tested.stdout, tested.stdout
    report = (tmp_path / "self-test.json").read_text()
    assert "Acme Phone 7" in report and phone.serial not in report and "127.0.0.1" not in report
    problem = ("argmax", "--axis", "n=4096", "--axis", "variant=subgroup")
    tuned = lab.cli(
        "tune", *problem, "--axis", "local_size=16,32", "--budget", 0.5, *device, "--out", tmp_path / "tuned"
    )
    assert tuned.returncode == 0 and set(uvkbench.load(tmp_path / "tuned")["status"]) == {"ok"}
    lab.cli("ab", *problem, "--between", "local_size=16,32", *device, "--max-time", 0.01, "--csv", tmp_path / "ab.csv")
    assert len((tmp_path / "ab.csv").read_text().splitlines()) == 2
    # lavapipe has no statistics to give.
    assert "VK_KHR_pipeline_executable_properties" in refusal(lab.cli("inspect", *problem, *device))


def test_the_adb_cable_is_in_no_time(lab, phone):
    """An empty dispatch takes microseconds, so the least of many samples would show a round trip of 20 ms."""
    phone.cable("delay", 0.02)
    program = f"""
import uvkbench
with uvkbench.open_device("{phone.selector}") as device:
    x = uvkbench.random_array(9)
    print(min(uvkbench.measure(device, "argmax", x, variant="loop", timer="submit", budget=0.01).samples_us))
"""
    assert float(lab.python(program).stdout) < 20_000


def governed(phone, **settings):
    """The environment of a Mali under a Pixel's governor."""
    clock_file = "/sys/class/kgsl/kgsl-3d0/gpuclk"
    settings = {"vendor": 0x13B5, "governor": "pixel", "clock_file": clock_file, "log": True, **settings}
    folder = phone.folder / "data/imitation"
    environment = imitating(folder, "/data/imitation", **settings)
    folder.chmod(0o777)
    (folder / "submissions.log").unlink(missing_ok=True)
    return environment


def test_the_cable_never_reaches_a_phones_governor(lab, phone):
    phone.cable("delay", 0.005)
    # A phone's processor is slow to submit and to wake.
    environment = governed(phone, latency_us=1000, wake_us=500)
    program = f"""
import json, uvkbench
with uvkbench.open_device("{phone.selector}", environment={environment}, timeout=120) as device:
    x = uvkbench.random_array(999)
    rows = [uvkbench.measure(device, "argmax", x, variant="subgroup", cache=cache) for cache in ("hot", "cold")]
    print(json.dumps([dict(row) for row in rows]))
"""
    hot, cold = json.loads(lab.python(program).stdout)
    at_full_clock = [MODEL["dispatch_us"] + MODEL["kernel_us"] * factor for factor in (1, MODEL["cold_factor"])]
    assert [hot["median_us"], cold["median_us"]] == pytest.approx(at_full_clock, rel=0.05)
    assert hot["gpu_clock_mhz"] == cold["gpu_clock_mhz"] == MODEL["full_clock"] / 1e6
    assert "throttled" not in hot["flags"] + cold["flags"]
    sent = [[name for name in one.sequence if name != "stamp"] for one in submissions(phone.folder / "data/imitation")]
    assert ["spin"] * 3 + ["kernel"] * 2 + ["spin"] * 2 in [[*names[:5], *names[-2:]] for names in sent]


def test_a_phones_load_ends_when_the_host_falls_silent(lab, phone):
    program = f"""
import signal, sys, uvkbench
from uvkbench.engine.running import probes
with uvkbench.open_device("{phone.selector}", environment={governed(phone, type="cpu")}, timeout=120) as device:
    device.keep_busy([probes.spin(device, 4, 50_000).job], 0.2, gapless=True)
    print("busy", file=sys.stderr)
    signal.pause()
"""
    process = lab.start("-c", program)
    assert process.stderr.readline() == "busy\n"
    log = phone.folder / "data/imitation/submissions.log"

    def is_quiet():
        size = log.stat().st_size
        time.sleep(0.3)
        return size == log.stat().st_size

    wait_until(is_quiet)
    # The first two are the request's own.
    assert len(submissions(log.parent)) > 4 and lab.processes("uvkbench-agent")
    process.kill()
    process.communicate()


def test_the_adb_cable_carries_inputs_once(lab, phone):
    sent, received = phone.cable("traffic")
    program = f"""
import uvkbench
with uvkbench.open_device("{phone.selector}") as device:
    print(uvkbench.measure(device, "scan", uvkbench.random_array(1 << 20, "u32"), budget=0.01).status)
"""
    assert lab.python(program).stdout == "ok\n"
    traffic = phone.cable("traffic")
    # The input and its sums are 4 MiB each, and 32 runs are checked.
    assert traffic[0] - sent < 16 << 20 and traffic[1] - received < 16 << 20


def test_no_adb_no_phone_and_an_unknown_serial(lab, phone, tmp_path):
    def said(selector, **env):
        return refusal(lab.cli("devices", "--device", selector, env=env))

    assert "sees no phone 'x;touch y'" in said("adb://x;touch y")
    assert "adb is not installed" in said("adb://", PATH=str(tmp_path), ANDROID_ADB_SERVER_PORT="15038")
    phone.cable("pull")
    wait_until(lambda: "offline" in lab.order("adb", "devices"))
    assert "is offline" in said("adb://")
    phone.cable("unplug")
    assert "plug one in" in said("adb://")


def test_a_phone_that_has_not_authorised_adb(lab):
    serial = lab.order("add", None)
    lab.order("plug", serial)
    assert "accept the question" in refusal(lab.cli("devices", "--device", f"adb://{serial}"))
    lab.order("unplug", serial)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("ro.product.cpu.abi", "armeabi-v7a", "needs 64-bit"), ("ro.build.version.sdk", "27", "Android 9 or newer")],
)
def test_an_android_that_the_agent_cannot_run_on(lab, phone, name, value, message):
    phone.set(f"properties/{name}", value)
    assert message in refusal(lab.cli("devices", "--device", "adb://"))


def test_an_android_with_no_vulkan(lab, phone):
    program = f"""
import uvkbench
try:
    uvkbench.open_device("adb://", environment={harness.only_driver("absent.json")})
except uvkbench.UsageError as error:
    print(error)
"""
    assert "has no Vulkan 1.1" in lab.python(program).stdout


def test_a_lost_adb_link_keeps_its_rows_and_resumes(lab, phone, tmp_path):
    """The link first freezes. The run is resumed, has its cable pulled, and is resumed again."""

    def loses_its_link(process, fault, message):
        phone.cable(fault)
        done = finished(process)
        assert done.returncode and message in " ".join(done.stdout.split()) and "Warning" not in done.stderr
        assert set(uvkbench.load(tmp_path)["status"]) == {"ok"}
        phone.cable("plug")

    # Each fault must land before the run ends, so there are more cases than the other tests have.
    more = range(SIZES[-1] + 1, SIZES[-1] + 17)
    options = "--axis", f"n={','.join(map(str, more))}", "--device", "adb://", "--timeout", 5
    loses_its_link(run_until_first_row(lab, tmp_path, *options), "freeze", "no answer over adb")
    resumed = until_a_new_row(lab, tmp_path, "--resume", fresh=True)
    loses_its_link(resumed, "pull", "check the cable")
    assert lab.cli("run", "--resume", "--out", tmp_path).returncode == 0
    assert uvkbench.load(tmp_path)["n"].tolist() == [*SIZES, *more]


def test_a_crashed_android_agent_costs_one_case_at_most_and_the_runs_end_puts_the_mode_back(lab, phone, tmp_path):
    process = run_until_first_row(lab, tmp_path, "--device", "adb://+fixed-performance")
    assert phone.modes[-1] == "true"
    lab.processes("uvkbench-agent")[0].send_signal(signal.SIGSEGV)
    finished(process)
    rows = uvkbench.load(tmp_path)
    assert rows["n"].tolist() == SIZES
    failed = rows["reason"][rows["status"] != "ok"]
    assert len(failed) <= 1 and failed.str.contains("died .SIGSEGV").all()
    # The crash turned the mode off, so the next agent must have turned it on again for the run's end to matter.
    assert phone.modes.count("true") >= 2
    wait_until(lambda: phone.modes[-1] == "false")


def test_a_hot_android_is_waited_for_and_flagged(lab, phone, tmp_path):
    # It is read as it is found. It is then hot, cool before the case, and hot after it.
    phone.set("thermal", "0 3 0 2")
    phone.set("screen", "Asleep")
    done = lab.cli("run", *ONE, "--device", "adb://", "--out", tmp_path)
    [row] = uvkbench.load(tmp_path).itertuples()
    assert row.thermal_status == 2 and "throttled" in row.flags
    assert "screen" in done.stderr


@pytest.mark.parametrize("way_out", [signal.SIGINT, signal.SIGKILL, "pull"], ids=str)
def test_androids_fixed_performance_mode_is_put_back(lab, phone, tmp_path, way_out):
    process = run_until_first_row(lab, tmp_path, "--device", f"{phone.selector}+fixed-performance")
    assert "true" in phone.modes
    if way_out == "pull":
        phone.cable("pull")
    else:
        process.send_signal(way_out)
    finished(process)
    wait_until(lambda: phone.modes[-1] == "false")


def test_a_phone_is_listed_and_what_it_says_is_never_a_command(lab, phone):
    phone.set("properties/ro.product.model", "$(touch /data/local/tmp/x)\x1b[2J")
    done = lab.cli("devices", "--device", "adb://", "--json")
    assert "$(touch /data/local/tmp/x)?[2J" in done.stdout and not phone.modes
    [listed] = json.loads(done.stdout)
    assert listed["backends"]["vulkan"] == "ready" and listed["subgroup_size_measured"]
