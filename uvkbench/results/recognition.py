"""Tell by its contents whether a file is one that uvkbench wrote, in this release or an earlier one."""

import json
import re
from pathlib import Path

_OPENING_BYTES = 4096

# Each line can match in one way only. Possessive quantifiers would say so, but Python 3.11.2 gets them wrong.
_NUMBER = r"-?(?:[0-9][0-9.e+-]*|inf)|nan"
_TUNED = rf"""
    //\ Chosen\ by\ uvkbench\ tune,\ in\ run\ .*\n
    (?:\n//\ (?=.*\ on\ ).*\n (?://\ \ \ .*\n | //\ Nothing\ was\ chosen\.\n | \#define\ TUNED_\w+\ (?:{_NUMBER})\n)*)*
"""
_BY_VENDOR = r"""
    //\ Configurations\ by\ vendor\ and\ subgroup\ size,\ chosen\ by\ uvkbench\..*\n (?://\ .*\n){2}
    \#define\ UVK_NONE\ \(-1\)\n
    (?:\n//\ .*\n (?://\ \ \ .*\n)+ (?:\#define\ UVK_\w+(?:\ [0-9]+|\(vendor,\ size\)\ \(.*\))\n)*)*
"""
# Every line must be one of ours: a header that someone added to, or pasted at the top of a shader, is theirs.
_HEADER = re.compile(rf"(?:{_TUNED}\n)?{_BY_VENDOR}", re.VERBOSE)

# The formats that their first lines give away.
_OPENINGS = re.compile(
    r"""
    <!doctype\ html>\n(?:<.*>\n){4}<title>uvkbench\ report</title>\n<.*>\n<style>[^{]  # the page
    | \#\ uvkbench\ report\n\n(?:This\ report\ covers\ [0-9]|[0-9,]+\ rows?\ from\ )  # report --markdown
    | run_id,label,device,vendor,.*,schema_version\n                    # report --csv
    | \ufeffbenchmark,(?:.*,)?input,timer,clocks,                       # report --pivot
    | benchmark,case,timer,clocks,cache,device,.*,fails,                # compare --csv
    | benchmark,a,b,device,backend,verdict,ratio,                       # ab --csv
    | device,benchmark,case,status,reason,shader,lanes,                 # inspect --csv
    | benchmark,(?:.*,)?device,shader,fault,pass,file,line,message\n    # check --csv
    """,
    re.VERBOSE,
)
# The Markdown of compare and ab ends with its tally.
_VERDICTS = re.compile(r"# uvkbench (?:compare|ab)\n(?:.*\n)*.* at a threshold of .*\n(?:\n(?:Passed|Failed).*\n)?")


def is_own_output(path: Path) -> bool:
    """Whether the regular file is empty or holds uvkbench's output, so that replacing it loses nobody's work."""
    with path.open(encoding="utf-8", errors="replace") as file:
        opening = file.readline(1 << 20) + file.read(_OPENING_BYTES)
        if not opening or _OPENINGS.match(opening):
            return True
        if not opening.startswith(("// ", "# uvkbench ", "{")):
            return False
        text = opening + file.read()
    return bool(_HEADER.fullmatch(text) or _VERDICTS.fullmatch(text)) or _is_own_json(text)


def _is_own_json(text: str) -> bool:
    try:
        content = json.loads(text)
        if content.keys() in ({"run_id", "choices", "tables"}, {"self_test", "host", "versions"}):
            return True
        tables = content["tables"] if content.keys() == {"tables"} else []
        return bool(tables) and all(table.keys() >= {"benchmark", "entries", "fallback"} for table in tables)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return False
