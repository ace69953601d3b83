"""Each device's roofs, which are its measured peaks of bandwidth and arithmetic, and how near a case comes to them."""

import numpy as np
import pandas as pd

HARDWARE = ["device", "machine", "driver"]

# Vulkan does not report cache sizes. This is about the last-level cache of a large GPU.
_CACHE_BYTES = 64 * 2**20
# The roof is itself a measurement, so only a clear excess shows a cache.
_CLEARLY_OVER_ROOF = 1.15


def roofs(rows: pd.DataFrame) -> pd.DataFrame:
    """A row per device, machine, driver, peak_of and dtype, with `roof` in GB/s or Gop/s and its `footprint_bytes`."""
    # A case that gives something up may skip work that its rates count, so it sets no peak and gets no share of one.
    rows = rows[(rows["status"] == "ok") & (rows["peak_of"] != "") & (rows["gives_up"] == "")]
    memory = rows[(rows["peak_of"] == "memory") & (rows["gbytes_per_s"] > 0)]
    # Small copies sit in cache. A read of the largest array has half the buffers of a copy of it.
    size = _footprint(memory).fillna(0)
    largest = memory[size >= 0.4 * size.groupby([memory[name] for name in HARDWARE]).transform("max")]
    arithmetic = rows[(rows["peak_of"] != "memory") & (rows["gops_per_s"] > 0)]
    peaks = pd.concat(
        [largest.assign(roof=largest["gbytes_per_s"], dtype=""), arithmetic.assign(roof=arithmetic["gops_per_s"])]
    )
    key = [*HARDWARE, "peak_of", "dtype"]
    best = peaks.assign(footprint_bytes=_footprint(peaks)).sort_values("roof", ascending=False).drop_duplicates(key)
    return best[[*key, "roof", "footprint_bytes"]].sort_values(key, ignore_index=True)


def with_shares(cases: pd.DataFrame, peaks: pd.DataFrame) -> pd.DataFrame:
    """Add memory_roof, share (of whichever roof the case comes nearest), share_of (that roof's name) and cache_note."""

    def roof(kind: str, key: list[str]) -> pd.Series:
        found = cases[key].merge(peaks[peaks["peak_of"] == kind], on=key, how="left")
        return found["roof"].set_axis(cases.index)

    memory = roof("memory", HARDWARE)
    arithmetic = roof("arithmetic", [*HARDWARE, "dtype"])
    matrix = roof("matrix", [*HARDWARE, "dtype"])
    on_matrix_units = matrix.notna() & ((cases["peak_of"] == "matrix") | ~(cases["gops_per_s"] <= arithmetic))
    # Traffic in shared memory never reaches the memory system.
    on_chip = (cases.reindex(columns=["op", "memory"]).astype(str) == "shared").any(axis=1)
    of_memory = (cases["gbytes_per_s"] / memory).mask(on_chip)
    of_compute = (cases["gops_per_s"] / matrix.where(on_matrix_units, arithmetic)).mask(on_chip)
    compute_name = (cases["dtype"] + np.where(on_matrix_units, " matrix", " arithmetic")).str.strip()
    share = of_memory.where(of_memory >= of_compute.fillna(0), of_compute).where(cases["gives_up"] == "")

    hot = (cases["cache"] != "cold") & cases["gbytes_per_s"].notna() & ~on_chip
    notes = np.select(
        [hot & (of_memory > _CLEARLY_OVER_ROOF), hot & (_footprint(cases) <= _CACHE_BYTES)],
        ["in cache", "likely in cache"],
        default="",
    )
    share_of = compute_name.where(share != of_memory, "memory").where(share.notna(), "")
    return cases.assign(memory_roof=memory, share=share, share_of=share_of, cache_note=notes)


def _footprint(rows: pd.DataFrame) -> pd.Series:
    bytes_moved = rows["gbytes_per_s"] * rows["median_us"] * 1000
    return rows["footprint_bytes"].astype("float64").fillna(bytes_moved)
