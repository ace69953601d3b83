"""`load` fills in what a file does not say, and leaves alone what it does."""

from report_samples import frame_of, row, write

from uvkbench import load

SWEEP = [{"variant": variant, "local_size": size} for variant in ("loop", "grid") for size in (64, 256)]


def test_only_a_timed_row_that_does_not_say_gets_uses_subgroups_from_its_name(tmp_path):
    unsaid = [row(variant=name, uses_subgroups=None) for name in ("subgroup_add", "shared")]
    said = [row(variant="subgroup", uses_subgroups=0), row(variant="ballot", uses_subgroups=1)]
    refused = row(variant="subgroup_mul", status="unsupported", uses_subgroups=None)
    assert frame_of(tmp_path, [*unsaid, *said, refused])["uses_subgroups"].fillna(-1).tolist() == [1, 0, 0, 1, -1]


def test_each_problem_gets_its_familys_default_on_every_device(tmp_path):
    rows = [row(n=n, device=device, **axes) for n in (8, 9) for device in "AB" for axes in SWEEP]
    rows += [row(benchmark="mine", **axes) for axes in SWEEP]
    assert frame_of(tmp_path, rows)["is_default"].tolist() == [0, 0, 0, 1] * 4 + [1, 0, 0, 0]


def test_a_file_that_names_the_default_speaks_for_one_that_does_not(tmp_path):
    older = write(tmp_path / "older.csv", [row(run_id="older", **axes) for axes in SWEEP])
    newer = write(tmp_path / "newer.csv", [row(is_default=int(axes is SWEEP[1]), **axes) for axes in SWEEP])
    assert load(older, newer).query("is_default == 1")[["variant", "local_size"]].to_dict("records") == [SWEEP[1]]


def test_a_row_that_says_it_is_not_the_default_is_believed(tmp_path):
    assert frame_of(tmp_path, [row(is_default=0, **axes) for axes in SWEEP])["is_default"].tolist() == [0] * 4
