import json
import subprocess

import numpy as np
import pytest
from own_shaders import write_shader
from report_samples import AWKWARD_TEXTS, LAVAPIPE, REFERENCE, fleet, row, write

import uvkbench
from uvkbench.cli import main

# vendorID and subgroup size, and the local_size and pinned size that `fleet` makes best there.
FLEET = [
    ((0x10DE, 32), (256, -1)),
    ((0x1002, 32), (64, 32)),
    ((0x1002, 64), (128, 64)),
    ((0x13B5, 16), (64, -1)),
    ((0x5143, 64), (64, 64)),
    ((0x5143, 128), (128, 128)),
    ((0x8086, 16), (128, -1)),
    ((0x10DE, 16), (128, -1)),
]


@pytest.fixture
def tables(tmp_path):
    """Writes table.h, and gives the JSON's tables."""

    def run(rows, *more):
        outputs = ["--header", tmp_path / "table.h", "--json", tmp_path / "table.json"]
        assert main(["report", *map(str, [write(tmp_path / "results.csv", rows), *more, *outputs])]) == 0
        return json.loads((tmp_path / "table.json").read_bytes())["tables"]

    return run


@pytest.fixture
def values(tmp_path, lavapipe):
    """What some expressions come to, as constants of both C and GLSL."""

    def run(*expressions):
        includes, listed = '#include "table.h"\n' * 2, ", ".join(expressions)
        loop = f'for (int i = 0; i < {len(expressions)}; ++i) printf("%d ", values[i]);'
        source = (
            f"#include <stdio.h>\n{includes}static const int values[] = {{{listed}}};\nint main(void) {{ {loop} }}\n"
        )
        (tmp_path / "use.c").write_text(source)
        subprocess.run(
            ["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "use.c", "-o", "use"], cwd=tmp_path, check=True
        )
        in_c = [int(word) for word in subprocess.check_output([tmp_path / "use"]).split()]
        shader = f"""#extension GL_GOOGLE_include_directive : require\n{includes}
            const int values[] = {{{listed}}};
            layout(binding = 0) buffer Out {{ int y[]; }};
            void main() {{ for (int i = 0; i < values.length(); ++i) y[i] = values[i]; }}"""
        dispatch = uvkbench.Dispatch(write_shader(tmp_path, shader), [uvkbench.Output(len(expressions), "i32")])
        np.testing.assert_array_equal(uvkbench.evaluate(lavapipe, uvkbench.Kernel(dispatch)), in_c)
        return in_c

    return run


def test_c_and_glsl_get_each_vendors_best_and_the_fallback(tables, values):
    [table] = tables(fleet())
    calls = [f"UVK_ARGMAX_{axis}{key}" for key, _ in FLEET for axis in ("LOCAL_SIZE", "SUBGROUP_SIZE")]
    is_subgroup = "UVK_ARGMAX_VARIANT(0x10de, 32) == UVK_ARGMAX_VARIANT_SUBGROUP ? 1 : 0"
    assert values(*calls, is_subgroup) == [*(number for _, pair in FLEET for number in pair), 1]
    found = {(entry["vendor_id"], entry["subgroup_size"]): entry["configuration"] for entry in table["entries"]}
    assert {key: axes["local_size"] for key, axes in found.items()} == {key: size for key, (size, _) in FLEET[:6]}
    assert (table["problem"], table["fallback"]) == (
        {"dtype": "f32", "n": 4096},
        {"variant": "subgroup", "local_size": 128},
    )


def test_devices_of_one_vendor_and_size_get_what_is_safest_on_all(tables):
    times = {"A": {8: 1, 16: 1.2, 32: 3, 64: 1.1}, "B": {8: 3, 16: 1.2, 32: 1}}
    rows = [row(time, device=name, local_size=size) for name, sizes in times.items() for size, time in sizes.items()]
    rows += [
        row(device="B", status="wrong"),
        *(row(0.1, device=name, local_size=4, flags="unverified") for name in "AB"),
    ]
    [entry] = tables(rows)[0]["entries"]
    assert entry["configuration"]["local_size"] == 16
    assert [(found["device"], found["slowdown"]) for found in entry["devices"]] == [("A", 1.2), ("B", 1.2)]


def test_a_serial_baseline_is_not_shipped_for_being_all_that_two_cards_share(tables):
    rows = [row(90, device=name, variant="loop", local_size=1) for name in "AB"]
    [entry] = tables([*rows, row(1, device="A", local_size=64), row(1, device="B", local_size=128)])[0]["entries"]
    assert entry["configuration"]["variant"] == "subgroup"


def test_a_pick_that_was_wrong_on_a_software_driver_says_so(tables, capsys):
    tables([row(device="A"), row(device="B"), row(device="C", device_type="cpu", status="wrong")])
    assert "it gave a wrong result on C (software)" in " ".join(capsys.readouterr().out.split())


def test_what_was_wrong_on_a_device_is_not_shipped_to_it(tables, values):
    wrong = row(device="B", vendor="AMD", status="wrong", subgroup_size_reported=64)
    tables([row(vendor="NVIDIA"), wrong])
    assert values(*(f"UVK_ARGMAX_LOCAL_SIZE{key}" for key in ((0x1002, 64), (0x10DE, 32), (1, 64)))) == [-1, 64, -1]
    assert tables([row(subgroup_size=32), row(status="wrong")])[0]["fallback"] is None


def test_what_is_wrong_where_nothing_passed_is_no_portable_pick(tables, capsys):
    [table] = tables([row(device="A"), row(device="B"), row(device="C", status="wrong")])
    assert table["fallback"] is None and "No portable pick" in capsys.readouterr().out
    [table] = tables([row(device="A"), row(device="B"), row(device="C", status="unsupported")])
    assert table["fallback"] and "Portable pick" in capsys.readouterr().out


def test_a_withheld_pick_is_no_fallback(tables, values):
    on = {"A": {"device": "A", "vendor": "AMD"}, "B": {"device": "B", "vendor": "0x1234"}}
    [table] = tables(
        [row(88, **on["A"]), row(1, local_size=8, **on["A"]), row(9, **on["B"]), row(1, local_size=4, **on["B"])]
    )
    assert table["fallback"] is None
    assert values("UVK_ARGMAX_LOCAL_SIZE(0x1234, 32)", "UVK_ARGMAX_LOCAL_SIZE(1, 32)", "UVK_NONE") == [4, -1, -1]


def test_real_results_and_a_users_text_give_a_header_that_compiles(tables, values):
    texts = [*AWKWARD_TEXTS, "1.1", "1_1", "why??/"]
    rows = [
        row(benchmark="odd", variant=text, device=text, vendor=hex(number + 1), subgroup_size_measured=8)
        for number, text in enumerate(texts)
    ]
    tables(rows, LAVAPIPE, REFERENCE)
    assert len(set(values(*(f"UVK_ODD_VARIANT({number + 1}, 8)" for number in range(len(texts)))))) == len(texts)
