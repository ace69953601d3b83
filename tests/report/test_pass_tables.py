"""What `report` says of made-up passes."""

import re

from harness import cli
from report_samples import write_passes

SIZES = [
    ({"subgroup_size": 32}, {"count": 100, "scan": 50, "scatter": 400}),
    ({"subgroup_size": 64}, {"count": 60, "scan": 50.1, "scatter": 600}),
    ({"subgroup_size": 64, "local_size": 128}, {"count": 10, "scan": 10, "scatter": 900}),
]


def lines_of(folder):
    done = cli("report", folder, env={"COLUMNS": "200"})
    assert done.returncode == 0
    return [" ".join(line.split()) for line in done.stdout.partition("== Passes")[2].splitlines()], done.stderr


def test_each_pass_of_the_leader_names_its_subgroup_size(tmp_path):
    assert lines_of(write_passes(tmp_path, SIZES))[0] == [
        "of argmax dtype=f32 n=4096",
        "On GPU A, variant=subgroup local_size=64 subgroup_size=32 takes 550 µs:",
        "pass µs share µs at 32 lanes µs at 64 lanes fastest at",
        "count 100 18% 100 60.0 64 lanes",
        "scan 50.0 9.1% 50.0 50.1 32 or 64 lanes",
        "scatter 400 73% 400 600 32 lanes",
    ]


def test_the_widths_of_a_software_driver_stand_side_by_side(tmp_path):
    def at(lanes):
        return {
            "device": f"llvmpipe (LLVM 15, {32 * lanes} bits)",
            "device_type": "cpu",
            "subgroup_size_measured": lanes,
        }

    lines, _ = lines_of(write_passes(tmp_path, [(at(4), {"a": 100, "b": 110}), (at(8), {"a": 30, "b": 100})]))
    assert lines[3:] == ["a 30.0 23% 100 30.0 8 lanes", "b 100 77% 110 100 4 or 8 lanes (too noisy to tell)"]


def test_it_is_said_when_the_passes_do_not_add_up(tmp_path):
    cases = [({"n": time, "median_us": time}, {"a": 40, "b": 60}) for time in (80, 95, 108, 125)]
    text = " ".join(lines_of(write_passes(tmp_path, cases))[0])
    said = re.findall(r"The passes do not add up: together they take 100 µs, .*? takes ([0-9.]+) µs", text)
    assert sorted(map(float, said)) == [80, 125]


def test_very_many_passes_are_put_together(tmp_path):
    times = {f"step {number}": 10 for number in range(1, 501)} | {f"p{number}": number for number in range(1, 21)}
    lines, _ = lines_of(write_passes(tmp_path, [({}, times)]))
    assert len(lines[3:]) == 13 and lines[-1] == "p20 20.0 0.4%" and "508 more 5,035 97%" in lines[5]


def test_the_longest_of_many_passes_with_one_name_stand_out(tmp_path):
    lines, _ = lines_of(write_passes(tmp_path, [({}, {f"level {at}": 1 + 60 * (at == 30) for at in range(40)})]))
    assert lines[-2:] == ["28 more of level 28.0 28%", "level 30 61.0 61%"]


def test_many_problems_get_a_line_each(tmp_path):
    lines, _ = lines_of(write_passes(tmp_path, [({"n": n}, {"a": 25, "b": 75}) for n in range(1, 31)]))
    assert "argmax dtype=f32 n=29 on GPU A: a 25%, b 75%" in lines and len(lines) < 32


def test_passes_that_a_spreadsheet_saved_read_the_same_and_damaged_ones_cost_no_report(tmp_path):
    clean, _ = lines_of(write_passes(tmp_path, SIZES))
    head, _, body = (tmp_path / "passes.csv").read_text().replace(",", ";").replace(".", ",").partition("\n")
    (tmp_path / "passes.csv").write_text(f"\ufeffMy passes\n\n{head.title()}\n\n{body}")
    assert lines_of(tmp_path) == (clean, "")
    (tmp_path / "passes.csv").write_text("ticket,price\n")
    lines, warning = lines_of(tmp_path)
    assert not lines and "no passes are shown" in warning
