"""Made-up results, written as `uvkbench run` writes them."""

import csv
import itertools
from pathlib import Path

from uvkbench.report.findings import findings, headline_leaders
from uvkbench.report.remarks import described_picks, remarks
from uvkbench.results.folder import RunFolder
from uvkbench.results.load import load
from uvkbench.results.passes import PassTime
from uvkbench.results.schema import SCHEMA_VERSION, guard_text, header

# Real results: `uvkbench run argmax` on lavapipe at 4, 8 and 16 lanes, and the reference GPU's.
LAVAPIPE = Path(__file__).with_name("argmax_lavapipe.csv")
REFERENCE = Path(__file__).parents[1] / "fixtures/schema-1/nvidia-h200"
LAVAPIPE_NAME = "llvmpipe (LLVM 15.0.6, {} bits)"

AWKWARD_TEXTS = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "[red]x[/red]",
    "a|b",
    "=1+1",
    "'=quoted",
    "-5",
    "007",
    "NA",
    " padded ",
    "two\r\nlines",
    "semi;colon, comma",
    "\x1b[31mµ 图形",
    "*a* _b_ `c` &amp; \\",
]


def row(median_us=10.0, spread=0.002, **cells):
    """One passing case, with an interval of `spread` either side. Give `status` for a case with no time."""
    timed = cells.get("status", "ok") == "ok"
    times = {"median_us": median_us, "ci_low_us": median_us * (1 - spread), "ci_high_us": median_us * (1 + spread)}
    return {
        "run_id": "run-a",
        "device": "GPU A",
        "vendor": "Acme",
        "device_type": "discrete",
        "driver": "1.2.3",
        "backend": "vulkan",
        "benchmark": "argmax",
        "variant": "subgroup",
        "dtype": "f32",
        "n": 4096,
        "local_size": 64,
        "subgroup_size_measured": 32 if timed else None,
        "timer": "timestamp",
        "clocks": "hold",
        "cache": "hot",
        "status": "ok",
        "uses_subgroups": int(cells.get("variant", "subgroup") not in ("shared", "loop")),
        "problem_axes": "dtype n",
        "tunable_axes": "variant local_size subgroup_size",
        "schema_version": SCHEMA_VERSION,
        **(times if timed else {}),
        **cells,
    }


def write(path, rows, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = names or header(name for cells in rows for name in cells)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names, extrasaction="ignore")
        writer.writeheader()
        for cells in rows:
            writer.writerow({name: guard_text(cell) if isinstance(cell, str) else cell for name, cell in cells.items()})
    return path


def frame_of(folder, rows):
    return load(write(folder / "results.csv", rows))


def advice_of(analysis):
    """The sentences of the page's section on what to ship."""
    found = findings(
        analysis, headline_leaders(analysis.ranked, analysis.headlines), remarks(analysis, described_picks(analysis))
    )
    return [remark.text for finding in found for remark in finding.remarks]


def sweep():
    """Two devices that prefer different configurations, with a roof, a flag and a case of each failing status."""
    rows = []
    for device, lanes, favourite, speed in (("GPU A", 32, 256, 1000), ("Phone B", 16, 16, 50)):
        on = {"device": device, "subgroup_size_measured": lanes}
        for n in (2**12, 2**20, 2**26):
            for variant, cost in (("subgroup", 1), ("shared", 1.5)):
                for local_size in (16, 64, 256):
                    distance = abs(local_size.bit_length() - favourite.bit_length())
                    time = (2.5 + 4 * n / (speed * 800)) * cost * (1 + distance / 8)
                    size = {"n": n, "footprint_bytes": 4 * n, "gbytes_per_s": 4 * n / time / 1000}
                    rows.append(row(time, variant=variant, local_size=local_size, **size, **on))
        size = {"n": 2**26, "footprint_bytes": 2**29, "gbytes_per_s": speed}
        rows.append(row(2**29 / speed / 1000, benchmark="copy", variant="loop", peak_of="memory", **size, **on))
    rows[0]["flags"] = "noisy"
    rows.append(row(device="Phone B", local_size=1024, status="unsupported", reason="over 512 invocations"))
    rows.append(row(device="Phone B", local_size=8, status="wrong", reason="index 0, not 5"))
    rows.append(row(local_size=8, status="error", reason="device lost"))
    return rows


def fleet():
    """A desktop card at 32 lanes, an RDNA card at 32 and 64, and phones at 16, 64 and 128."""
    devices = [
        ("GeForce", "NVIDIA", {None: 32}, 256),
        ("Radeon", "AMD", {None: 64, 32: 32, 64: 64}, 128),
        ("Mali", "Arm", {None: 16}, 64),
        ("Adreno", "Qualcomm", {64: 64, 128: 128}, 128),
    ]
    notes = {"subgroup": "Subgroup arithmetic, then one atomic.", "shared": "A tree in shared memory."}
    rows = []
    for device, vendor, widths, favourite in devices:
        for (pinned, lanes), variant, size in itertools.product(widths.items(), notes, (32, 64, 128, 256, 1024)):
            cells = {"device": device, "vendor": vendor, "variant": variant, "variant_note": notes[variant]}
            cells |= {"local_size": size, "subgroup_size": pinned}
            distance = abs(size.bit_length() - (favourite * lanes // max(widths.values())).bit_length())
            time = 100 * (1 + distance**2 / 8) * (1.4 if variant == "shared" else 1) * (1 + lanes / 1000)
            if size == 1024 and device == "Mali":
                rows.append(row(status="unsupported", reason="over 512 invocations", **cells))
            else:
                rows.append(row(time * (1 if pinned else 1.03), subgroup_size_measured=lanes, **cells))
    return rows


def write_passes(folder, cases):
    """A run folder of rows that each come with their passes' times, which are known to 0.2%."""
    files = RunFolder(folder, has_passes=True)
    files.start({})
    for cells, times in cases:
        total = sum(times.values())
        passes = [PassTime(name, time, time / total, time * 0.998, time * 1.002) for name, time in times.items()]
        files.append(row(**{"median_us": total, **cells}), passes)
    files.close()
    return folder


def widths(times, **cells):
    """One problem on lavapipe. `times` has, for each number of lanes, the times at local_size 16, 32 and 64."""
    software = {"device_type": "cpu", **cells}
    return [
        row(time, local_size=size, subgroup_size_measured=lanes, device=LAVAPIPE_NAME.format(32 * lanes), **software)
        for lanes, own in times.items()
        for size, time in zip((16, 32, 64), own, strict=True)
    ]
