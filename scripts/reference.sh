#!/usr/bin/env bash
# Regenerates results/reference/<device>/ on this machine's GPU. $PYTHON needs uvkbench, and the last two steps need
# PyTorch with CUDA. The arguments choose among the steps, which by default all run:
#   results  the full preset, and argmax's `grid` on the direct back end too
#   peers    the table of CUDA peers at the shapes of those results
#   drawn    the summary of CUDA peers at shapes that are drawn from $SEED
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
[ $# -gt 0 ] || set -- results peers drawn

reference=results/reference/$("$python" -c '
import re
from uvkbench.device.selection import select
print("-".join(re.findall("[a-z0-9]+", select([])[0].name.lower())))')
# A wrong or failed row is kept for a look, and fails the script at its end.
status=0

# The raw samples and the page are left out because they are large. `uvkbench report` makes the page again.
store_run() {
    local folder=$1 scratch
    shift
    mkdir -p "$folder"
    scratch=$(mktemp -d -p results)
    "$python" -m uvkbench run "$@" --preset full --out "$scratch" >/dev/null || status=$?
    cp "$scratch"/{results.csv,run.json} "$folder"
    rm -r "$scratch"
}

for step in "$@"; do
    case $step in
        results)
            SECONDS=0
            store_run "$reference"
            echo "The full preset took $SECONDS s."
            store_run "$reference/argmax-direct" argmax --backend vulkan --axis variant=grid
            ;;
        peers)
            "$python" benchmarks/peers/compare.py --results "$reference" --results "$reference/argmax-direct" \
                --csv "$reference/peers.csv"
            ;;
        drawn)
            # Use a seed that no default was tuned on.
            "$python" benchmarks/peers/drawn.py --seed "${SEED:-1000}" --summary "$reference/drawn-summary.csv"
            ;;
        *) echo "usage: $0 [results] [peers] [drawn]" >&2; exit 2 ;;
    esac
done
exit $status
