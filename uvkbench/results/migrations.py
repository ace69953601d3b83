"""Fill in what an older, edited or incomplete results file does not say, so that `load` returns every column.

The tables here describe files that are already stored, so they do not follow later changes to the families.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from uvkbench.model.errors import UsageError
from uvkbench.results.axes import CONDITIONS, axes_text
from uvkbench.results.privacy import without_home
from uvkbench.results.records import plain_name
from uvkbench.results.schema import COLUMNS, DTYPES, Cell

# The axes of a file that does not list its own.
_UNLISTED_AXES = {"problem_axes": "dtype n", "tunable_axes": "variant local_size subgroup_size"}

# For files with no `gives_up` column: what the built-in cases of those releases gave up.
_GAVE_UP: list[tuple[str, dict[str, list[str]]]] = [
    ("ordering between dispatches", {"benchmark": ["fence"], "op": ["boundary"], "variant": ["independent"]}),
    ("accuracy and infinities", {"benchmark": ["conv2d"], "variant": ["winograd"]}),
    ("accuracy and infinities", {"benchmark": ["quantized_matvec"], "variant": ["dot"]}),
    ("repeatable rounding", {"benchmark": ["scan"], "dtype": ["f32"], "variant": ["lookback"]}),
    (
        "repeatable rounding",
        {
            "benchmark": ["reduce"],
            "op": ["sum"],
            "dtype": ["f32"],
            "variant": ["atomic", "global_atomic", "float_atomic"],
        },
    ),
]

# For files with no `is_default` column: the defaults of the built-in families in those releases.
_FAMILY_DEFAULTS = {
    "argmax": "variant=grid local_size=256 loads=4 groups=1024",
    "compact": "variant=lookback_ballot local_size=256 loads=8",
    "conv2d": "stride=1 accumulator=f32 variant=direct local_size=64 tile_channels=4 group_channels=32 depth=4",
    "copy": (
        "op=copy variant=shader local_size=256 width=16 loads=1 "
        "groups=1048576 stride=1 invocations=1024 max_chasers=128"
    ),
    "depthwise_conv2d": "stride=1 accumulator=f32 local_size=128 tile_height=4 tile_width=2 loads=3",
    "fence": (
        "op=atomic scope=queue_family order=acquire_release sharing=all variant=dependent n=512 local_size=128 steps=16"
    ),
    "histogram": "variant=shared local_size=256 loads=4 groups=256 copies=16",
    "image": "variant=fetch local_size=256 channels=4 loads=4 patch_rows=1",
    "mad": "op=fma streams=1024 iterations=4 local_size=256",
    "matmul": "variant=tiled local_size=256 tile_m=64 tile_n=64 stages=1",
    "mmt": "variant=tiled local_size=256 tile_m=64 tile_n=64 stages=1",
    "overhead": "op=dispatch groups=1 local_size=32 dispatches=16",
    "quantized_matvec": "variant=shared local_size=128 tile=8 loads=4",
    "reduce": "op=sum variant=grid local_size=256 loads=4 groups=1024",
    "rms_norm": "eps=1e-06 variant=subgroup local_size=128 loads=8",
    "scan": "variant=lookback local_size=256 loads=8",
    "softmax": "variant=subgroup local_size=128 loads=8",
    "sort": "variant=ballot local_size=256 loads=8 rounds=2 ahead=0",
    "subgroup_ops": "op=add dtype=i32 variant=intrinsic n=128 local_size=128 steps=64",
    "topk": "k=40 variant=subgroup local_size=256 loads=4 groups=1024",
    "transfer": (
        "destinations=1 source_memory=device destination_memory=device fence=on local_size=256 groups=1024 clock=False"
    ),
    "unaligned": "memory=buffer op=load offset=4 variant=words local_size=256 invocations=1024 steps=16",
    "vmt": "variant=subgroup local_size=128 tile=2 loads=2",
    "vote": "op=count variant=ballot local_size=256 steps=1",
}


def migrate_file(file: Path, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of one file, with every column of the schema and a column for each of their axes."""
    frame = _with_gives_up(_with_axes_as_listed(file, _with_axes_listed(file, frame)))
    for name, kind in COLUMNS.items():
        if name not in frame:
            frame[name] = pd.Series("" if kind is str else None, index=frame.index, dtype=DTYPES[kind])
    return _without_home(_with_uses_subgroups(frame))


def _with_axes_listed(file: Path, frame: pd.DataFrame) -> pd.DataFrame:
    missing = sorted(_UNLISTED_AXES.keys() - set(frame.columns))
    if len(missing) == 1:
        raise UsageError(
            f"{file} has no column named {missing[0]}: keep both problem_axes and tunable_axes, or neither"
        )
    return frame.assign(**{name: pd.Series(_UNLISTED_AXES[name], frame.index, "str") for name in missing})


def _with_axes_as_listed(file: Path, frame: pd.DataFrame) -> pd.DataFrame:
    """Every listed axis must have its column, though a spreadsheet's user may have capitalised the heading."""
    headings = {plain_name(name): name for name in frame.columns}
    listed = " ".join(axes for listing in _UNLISTED_AXES for axes in frame[listing].unique())
    for axis in sorted(set(listed.split()) - set(frame.columns)):
        if plain_name(axis) not in headings:
            raise UsageError(f"{file} has no column named {axis!r}, an axis that tells its rows apart")
        frame = frame.rename(columns={headings[plain_name(axis)]: axis})
    return frame


def _with_gives_up(frame: pd.DataFrame) -> pd.DataFrame:
    if "gives_up" in frame:
        return frame
    column = pd.Series("", index=frame.index, dtype="str")
    for words, cells in _GAVE_UP:
        column = column.mask(frame.reindex(columns=list(cells)).isin(cells).all(axis=1), words)
    return frame.assign(gives_up=column)


def _with_uses_subgroups(frame: pd.DataFrame) -> pd.DataFrame:
    """Where a timed row's `uses_subgroups` is empty, guess it from the variant's name."""
    unsaid = frame["uses_subgroups"].isna() & (frame["status"] == "ok")
    named = [variant for variant in frame["variant"].unique() if "subgroup" in variant]
    guess = frame["variant"].isin(named).astype("Int64")
    return frame.assign(uses_subgroups=frame["uses_subgroups"].mask(unsaid, guess))


def _without_home(frame: pd.DataFrame) -> pd.DataFrame:
    """An older file may hold the home folder, which would reach a page and keep a case from matching its new row."""
    for name in frame.select_dtypes(exclude="number"):
        texts = (cell for cell in frame[name].unique() if isinstance(cell, str))
        if changed := {text: clean for text in texts if (clean := without_home(text)) != text}:
            frame[name] = frame[name].replace(changed)
    return frame


def with_defaults_marked(frame: pd.DataFrame) -> pd.DataFrame:
    """Fill the empty cells of `is_default` in each problem that has no default, as a run would have.

    The default is the first configuration among those that agree most with the defaults of the benchmark's family.
    `frame` holds the rows of all files, so that a file which names the default speaks for those that do not.
    """
    if frame["is_default"].notna().all():
        return frame
    keys = frame[["benchmark", "gives_up", *CONDITIONS]].assign(axes=axes_text(frame, frame["problem_axes"] + " input"))
    problem = keys.groupby(list(keys.columns), sort=False).ngroup()
    unsaid = frame["is_default"].isna() & ~problem.isin(problem[frame["is_default"].isin([1])].unique())
    if not unsaid.any():
        return frame
    rows, problem = frame[unsaid], problem[unsaid]
    configuration = axes_text(rows, rows["tunable_axes"])
    # A user's benchmark may have a family's name. If its rows name no variant, it is taken for a user's.
    families = set(rows["benchmark"][rows["variant"] != ""].unique())
    usual = {name: set(axes.split()) for name, axes in _FAMILY_DEFAULTS.items() if name in families}
    named = list(zip(rows["benchmark"].tolist(), configuration.tolist(), strict=True))
    agreement = {(name, axes): len(usual.get(name, set()).intersection(axes.split())) for name, axes in set(named)}
    first = pd.Series([agreement[pair] for pair in named], index=rows.index).groupby(problem).transform("idxmax")
    is_default = (configuration == configuration[first].to_numpy()).astype("Int64")
    return frame.assign(is_default=frame["is_default"].mask(unsaid, is_default))


def benchmarks_with_text(numbers: Collection[tuple[str, str, Cell]], cells: dict[str, np.ndarray]) -> set[str]:
    """The benchmarks whose spellings show that an axis is text, in a file that lists no text axes.

    `numbers` has the benchmark, spelling and value of each distinct cell of that axis which looks like a number.
    `cells` is the whole file, by column.
    """
    spellings = Counter((benchmark, value) for benchmark, _, value in numbers)
    texts = {benchmark for (benchmark, _), count in spellings.items() if count > 1}
    if (odd := {benchmark for benchmark, cell, _ in numbers if not _is_plain_number(cell)}) and _is_as_written(cells):
        texts |= odd
    return texts


def _is_as_written(cells: dict[str, np.ndarray]) -> bool:
    """False once a spreadsheet has spelled the numbers its own way: its 0.50 is then no sign of text."""
    numeric = (column for name, column in cells.items() if COLUMNS.get(name) in (int, float))
    return all(_is_plain_number(cell) for column in numeric for cell in set(column) - {""})


def with_text_restored(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn a number back into text where other rows show that it was text. An older file does not mark "1.0" so."""
    unmarked = frame["text_axes"] == ""
    if not unmarked.any():
        return frame
    restored = {}
    for axis in set(" ".join(frame["text_axes"].unique()).split()).intersection(frame.columns) - COLUMNS.keys():
        cells = list(zip(frame["benchmark"].tolist(), frame[axis].tolist(), strict=True))
        spellings: dict[tuple[str, object], list[str]] = defaultdict(list)
        for benchmark, cell in set(cells):
            # Any other spelling, such as "1.10", shows by itself that it is text.
            if isinstance(cell, str) and _is_plain_number(cell):
                spellings[benchmark, float(cell)].append(cell)
        only = {key: texts[0] for key, texts in spellings.items() if len(texts) == 1}
        values = [only.get(key, key[1]) if old else key[1] for key, old in zip(cells, unmarked.tolist(), strict=True)]
        restored[axis] = pd.Series(values, index=frame.index, dtype=object)
    return frame.assign(**restored)


def _is_plain_number(text: str) -> bool:
    """Whether Python spells some number just so, as it does those that a run writes."""
    try:
        return text == str(float(text)) or text == str(int(text))
    except ValueError:
        return False
