"""A GPU gets a pick that GPUs' own times showed to be good, or else the sweep's default."""

import pytest
from report_samples import LAVAPIPE, advice_of, frame_of, row, write

from uvkbench.analysis.lookup import lookups
from uvkbench.analysis.overview import analyse
from uvkbench.cli import main
from uvkbench.report.shipping import table_header
from uvkbench.report.summary import summary
from uvkbench.report.tables import as_text
from uvkbench.results.load import load

GPU, OTHER_GPU = {"vendor": "NVIDIA"}, {"device": "GPU B", "vendor": "AMD"}
SOFTWARE = {"device": "llvmpipe", "vendor": "Mesa", "device_type": "cpu"}
NOISY = {"spread": 0.3}
WRONG, SCREENED = {"status": "wrong"}, {"median_us": 1, "flags": "screened"}


def swept(on, *outcomes, **cells):
    """local_size 1, 2, 3 ... with a time or the cells for each. 2 is the default."""
    changes = [outcome if isinstance(outcome, dict) else {"median_us": outcome} for outcome in outcomes]
    return [
        row(benchmark="mine", local_size=size, is_default=int(size == 2), **on | cells | change)
        for size, change in enumerate(changes, 1)
    ]


def raced(median_us, low=1.0, high=1.0):
    return {"median_us": median_us, "race_id": "r", "race_low": low, "race_high": high}


# The rows; then the local_size for any other GPU, and for each vendor.
CASES = {
    "a clear best on software": (swept(SOFTWARE, 90, 90, 10), 2, {"Mesa": 3}),
    "a noisy best on software": (swept(SOFTWARE, 11, 12, 10), 2, {"Mesa": 2}),
    "several software drivers": (swept(SOFTWARE, 90, 90, 10) + swept(SOFTWARE, 90, 90, 10, device="B"), 2, {"Mesa": 3}),
    "a wrong default": (swept(SOFTWARE, 90, WRONG, 10), 1, {"Mesa": 3}),
    "a default that is wrong on one": (
        swept(SOFTWARE, 90, 90, 10) + swept(SOFTWARE, WRONG, WRONG, 10, device="B"),
        3,
        {"Mesa": 3},
    ),
    "a screened default": (swept(SOFTWARE, 90, SCREENED, 10), 1, {"Mesa": 3}),
    "nothing proven": (swept(SOFTWARE, 9, 9, flags="unverified"), None, {}),
    "a GPU beside software": (swept(GPU, 11, 12, 10) + swept(SOFTWARE, 10, 50, 90), 3, {"NVIDIA": 3, "Mesa": 1}),
    "software under a GPU's vendor": (
        swept(GPU, 11, 12, 10) + swept(SOFTWARE, 10, 50, 90, vendor="NVIDIA"),
        3,
        {"NVIDIA": 3},
    ),
    "software alone under a GPU's vendor": (swept(SOFTWARE, 10, 50, 90, vendor="NVIDIA"), 2, {}),
    "a GPU's best is wrong on software": (
        swept(GPU, 11, 12, 10) + swept(SOFTWARE, 90, 10, WRONG),
        1,
        {"NVIDIA": 3, "Mesa": 2},
    ),
    "a GPU that ran nothing": (swept(GPU, 1, 1, 1, status="error") + swept(SOFTWARE, 90, 90, 10), 2, None),
    "a GPU with nothing proven": (swept(GPU, 3, 2, 1, flags="unverified") + swept(SOFTWARE, 90, 90, 10), 2, None),
    "a tie on a GPU": (swept(GPU, 20, 10.02, 10), 3, {"NVIDIA": 3}),
    "one alone on a GPU": (swept(GPU, WRONG, WRONG, 10), 3, {"NVIDIA": 3}),
    "a noisy GPU": (swept(GPU, 11, 12, 10, **NOISY), 2, {"NVIDIA": 2}),
    "noisy, but faster than the default": (swept(GPU, 11, 90, 10, **NOISY), 3, {"NVIDIA": 3}),
    "noisy, with no default": (swept(GPU, 11, {"status": "unsupported"}, 10, **NOISY), 1, {"NVIDIA": 1}),
    "a screened case looks faster": (swept(GPU, SCREENED, 12), 2, {"NVIDIA": 2}),
    "one of two GPUs is noisy": (
        swept(GPU, 11, 12, 10) + swept(OTHER_GPU, 11, 12, 10, **NOISY),
        2,
        {"NVIDIA": 3, "AMD": 2},
    ),
    "noisy, but faster in turn": (swept(GPU, 11, raced(12, 0.9, 1.1), raced(10), **NOISY), 3, {"NVIDIA": 3}),
    "noisy in turn too": (swept(GPU, 90, raced(12, 0.7, 1.4), raced(10), **NOISY), 2, {"NVIDIA": 2}),
}


@pytest.mark.parametrize("name", CASES)
def test_what_a_gpu_gets(tmp_path, name):
    rows, for_others, by_vendor = CASES[name]
    frame = frame_of(tmp_path, rows)
    [table] = lookups(frame, analyse(frame))
    assert (table.fallback or {}).get("local_size") == for_others
    found = {entry.vendor: entry.configuration.get("local_size") for entry in table.entries}
    assert found == by_vendor if by_vendor is not None else not found.get("NVIDIA")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("several software drivers", "No real GPU was measured, so GPUs get the sweep's default: {}=2."),
        ("a wrong default", "so GPUs get the first configuration that passed, since the default did not: {}=1."),
        ("a noisy GPU", "The times do not show what to choose, so GPUs get the sweep's default: {}=2."),
        ("a GPU's best is wrong on software", "so GPUs in general get the next fastest: {}=1."),
    ],
)
def test_the_header_the_terminal_and_the_page_all_say_why(tmp_path, name, said):
    said, results = said.format("variant=subgroup local_size"), write(tmp_path / "results.csv", CASES[name][0])
    analysis = analyse(frame := load(results))
    header = table_header(lookups(frame, analysis))
    for text in (as_text(summary(analysis)), header, " ".join(advice_of(analysis))):
        assert said in " ".join(text.split())


def test_software_drivers_make_no_portable_pick_with_a_gpu(tmp_path):
    assert analyse(frame_of(tmp_path, CASES["a GPU beside software"][0])).picks.empty


def test_an_older_file_gets_its_familys_default_or_else_its_first(tmp_path, capsys):
    frame = load(LAVAPIPE)
    fallbacks = [table.fallback for table in lookups(frame, analyse(frame))]
    assert {(fallback["variant"], fallback["local_size"]) for fallback in fallbacks} == {("grid", 256)}
    results = write(tmp_path / "results.csv", [{**cells, "is_default": None} for cells in swept(SOFTWARE, 90, 90, 10)])
    assert main(["report", str(results), "--header", str(tmp_path / "table.h")]) == 0
    assert "any other: variant=subgroup local_size=1" in (tmp_path / "table.h").read_text()
    assert "No real GPU was measured" in capsys.readouterr().out


def test_an_older_benchmark_that_only_has_a_familys_name_gets_its_own_first(tmp_path):
    sizes = (32, 64, 128, 256)
    rows = [row(benchmark="softmax", variant="", local_size=size, device_type="cpu", is_default=None) for size in sizes]
    frame = load(write(tmp_path / "results.csv", rows))
    assert [table.fallback for table in lookups(frame, analyse(frame))] == [{"local_size": 32}]
