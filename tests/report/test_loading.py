import codecs
import csv
import io
import re
import warnings
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from report_samples import AWKWARD_TEXTS, frame_of, row, sweep, write

from uvkbench.model.errors import UsageError
from uvkbench.report.export import as_csv
from uvkbench.results.load import load
from uvkbench.results.records import ResultsWarning
from uvkbench.results.schema import COLUMNS

ROWS = [
    row(1234.5, label="café; 1,5", loads=4, share_kept=0.25, tunable_axes="variant local_size loads"),
    row(0.032, local_size=32, subgroup_size=32),
    row(local_size=1024, status="unsupported", reason='over "512"'),
]


def resave(path, change=lambda table: table, **dialect):
    with path.open(newline="", encoding="utf-8") as file:
        table = list(csv.reader(file))
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(change(table))
    path.write_text(text.getvalue(), encoding="utf-8", newline="")


def each_cell(pattern, replacement):
    return lambda table: [[re.sub(pattern, replacement, cell) for cell in cells] for cells in table]


DECIMAL_COMMAS = each_cell(r"^(\d+)\.(\d+)$", r"\1,\2")

SAVINGS = {
    "byte order mark": lambda path: path.write_bytes(codecs.BOM_UTF8 + path.read_bytes()),
    "line feeds": lambda path: resave(path, lineterminator="\n"),
    "no last newline": lambda path: path.write_bytes(path.read_bytes().rstrip()),
    "semicolons": lambda path: resave(path, delimiter=";"),
    "tabs": lambda path: resave(path, delimiter="\t"),
    "semicolons and decimal commas": lambda path: resave(path, DECIMAL_COMMAS, delimiter=";"),
    "quoted decimal commas": lambda path: resave(path, DECIMAL_COMMAS),
    "all quoted": lambda path: resave(path, quoting=csv.QUOTE_ALL),
    "32.0 for 32": lambda path: resave(path, each_cell(r"^(\d+)$", r"\1.0")),
    "32,0 for 32": lambda path: resave(
        path, lambda t: DECIMAL_COMMAS(each_cell(r"^(\d+)$", r"\1.0")(t)), delimiter=";"
    ),
    "reversed columns": lambda path: resave(path, lambda table: [cells[::-1] for cells in table]),
    "blank rows": lambda path: resave(path, lambda table: [*table[:2], [], [""] * 9, *table[2:], []]),
    "title": lambda path: resave(path, lambda table: [["My results"], [], *table]),
    "unnamed columns": lambda path: resave(path, lambda table: [["", *cells, ""] for cells in table]),
    "joined to itself": lambda path: path.write_bytes(path.read_bytes() * 2),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_file_loads_the_same(tmp_path, saving):
    path = write(tmp_path / "results.csv", ROWS)
    before = load(path)
    SAVINGS[saving](path)
    pd.testing.assert_frame_equal(load(path), before, check_like=True)


def test_capitalised_headings_are_understood(tmp_path):
    path = write(tmp_path / "results.csv", ROWS[:1])
    resave(path, lambda table: [[name.replace("_", " ").title() for name in table[0]], *table[1:]])
    assert load(path)[["median_us", "loads"]].to_numpy().tolist() == [[1234.5, 4]]


def test_cells_get_their_types(tmp_path):
    frame = frame_of(tmp_path, ROWS)
    assert frame["median_us"].tolist()[:2] == [1234.5, 0.032]
    assert frame["subgroup_size"].tolist() == [pd.NA, 32, pd.NA]
    assert frame["loads"].tolist() == [4, pd.NA, pd.NA]
    assert frame["share_kept"][0] == 0.25
    assert frame["reason"].tolist() == ["", "", 'over "512"']


def test_a_header_alone_gives_an_empty_frame(tmp_path):
    frame = frame_of(tmp_path, [])
    assert frame.empty
    assert list(frame.columns) == list(COLUMNS)


def test_a_file_cut_anywhere_in_its_last_row_keeps_the_others(tmp_path):
    path = write(tmp_path / "results.csv", [row(1), row(2.5, local_size=8, label="µ, x")])
    whole = path.read_bytes().rstrip()
    for length in range(whole.rindex(b"\n") + 2, len(whole), 3):
        path.write_bytes(whole[:length])
        with pytest.warns(ResultsWarning, match="line 3: the last row is cut short"):
            assert load(path)["median_us"].tolist() == [1]


def test_a_cut_inside_a_character_or_then_padded_by_a_spreadsheet_keeps_the_others(tmp_path):
    path = write(tmp_path / "results.csv", [row(1), row(2, local_size=8, label="µ", schema_version=None)])
    whole = path.read_bytes()
    for content in (whole, whole[: whole.index("µ".encode()) + 1]):
        path.write_bytes(content)
        with pytest.warns(ResultsWarning, match="line 3"):
            assert load(path)["median_us"].tolist() == [1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"schema_version": 2, "status": "brand-new"}, "line 3: schema_version is '2', newer than the 1"),
        ({"schema_version": None}, "line 3: schema_version is '', so the row is cut short"),
        ({"min_us": "1,234"}, "line 3: min_us is '1,234', not a number"),
        ({"min_us": "1,234.5"}, "thousands separator"),
        ({"min_us": "1e999"}, "too large"),
        ({"n": "4.096"}, "line 3: n is '4.096', not a whole number"),
        ({"status": "fine"}, "not one of ok, unsupported, wrong, error"),
        ({"device": ""}, "line 3: device is empty"),
        ({"tunable_axes": "tile"}, "no column named 'tile'"),
    ],
)
def test_a_cell_that_could_be_misread_is_refused_by_name(tmp_path, cells, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        frame_of(tmp_path, [row(1.5), {**row(2.5), **cells}, row(3.5)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a uvkbench results file"),
        ("device,benchmark,status".encode("utf-16"), "not UTF-8"),
        (b"schema_version,device,benchmark,status\n", "no column named median_us"),
        (b"device,benchmark,status,status\n", "two columns named 'status'"),
        (b"device,benchmark,status\na,b,ok,extra\n", "line 2: 4 cells under a header of 3"),
        (b'device,benchmark,status\n"a,b,ok\nc,d,ok\n', "line 2: a quoted cell"),
    ],
)
def test_a_file_that_is_not_results_is_refused(tmp_path, content, message):
    (tmp_path / "results.csv").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load(tmp_path)


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"has no results\.csv"):
        load(tmp_path)
    with pytest.raises(UsageError, match="absent does not exist"):
        load(tmp_path / "absent")


def test_a_run_given_twice_counts_once_even_if_a_copy_was_rounded(tmp_path):
    original = write(tmp_path / "a" / "results.csv", sweep())
    rounded = write(tmp_path / "b.csv", [{**r, "median_us": round(r.get("median_us", 0), 2) or None} for r in sweep()])
    another = write(tmp_path / "c.csv", [{**cells, "run_id": "run-c"} for cells in sweep()])
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_frame_equal(load(original.parent, original, rounded), load(original))
        assert len(load(original, another)) == 2 * len(sweep())


def test_copies_that_disagree_are_both_kept_with_a_warning(tmp_path):
    with pytest.warns(ResultsWarning, match="same run_id"):
        frame = load(write(tmp_path / "a.csv", [row(1)]), write(tmp_path / "b.csv", [row(2)]))
    assert frame["median_us"].tolist() == [1, 2]


def test_runs_with_different_axes_merge(tmp_path):
    tiled = write(tmp_path / "a.csv", [row(tile=tile, tunable_axes="tile") for tile in (16, "8x8")])
    frame = load(tiled, write(tmp_path / "b.csv", [row(run_id="b", loads=4, tunable_axes="loads")]))
    assert frame["tile"].tolist()[:2] == [16, "8x8"]
    assert frame["loads"].tolist() == [pd.NA, pd.NA, 4]


@settings(max_examples=3)
@given(texts=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=25))
def test_labels_and_device_names_survive_loading_and_exporting(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("texts")
    texts = [*AWKWARD_TEXTS, *texts]
    frame = frame_of(folder, [row(n=n, label=text, device=text) for n, text in enumerate(texts)])
    assert frame["label"].tolist() == frame["device"].tolist() == texts
    (folder / "merged.csv").write_text(as_csv(frame), encoding="utf-8", newline="")
    pd.testing.assert_frame_equal(load(folder / "merged.csv"), frame)


def test_every_column_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    assert [name for name in COLUMNS if f"`{name}`" not in page] == []


VERSIONS = ["1.1", "1.10", "1e3", "007", "1000"]


def versioned(names, **cells):
    return [row(1.5 + place, version=name, tunable_axes="version", **cells) for place, name in enumerate(names)]


@pytest.mark.parametrize("cells", [{"text_axes": "version"}, {}], ids=["marked", "older file"])
@pytest.mark.parametrize("names", [VERSIONS, ["1.10"], ["1e3", "2"]])
def test_text_that_looks_like_a_number_stays_text_through_an_export(tmp_path, cells, names):
    frame = frame_of(tmp_path, [*versioned(names, **cells), *versioned([1.1], benchmark="numeric")])
    assert frame["version"].tolist() == [*names, 1.1]
    (tmp_path / "merged.csv").write_text(as_csv(frame), encoding="utf-8", newline="")
    pd.testing.assert_frame_equal(load(tmp_path / "merged.csv"), frame)


def test_an_older_files_number_takes_the_spelling_of_a_newer_files_text(tmp_path):
    old = write(tmp_path / "old.csv", versioned(["1.0", "2.5"]))
    new = write(tmp_path / "new.csv", versioned(["1.0", "2.50"], text_axes="version", run_id="b"))
    assert load(old, new)["version"].tolist() == ["1.0", 2.5, "1.0", "2.50"]


def test_a_spreadsheets_padded_numbers_are_not_taken_for_text(tmp_path):
    path = write(tmp_path / "results.csv", versioned([0.5, 0.25]))
    resave(path, each_cell(r"^(\d+\.\d)$", r"\g<1>0"))
    assert load(path)["version"].tolist() == [0.5, 0.25]
