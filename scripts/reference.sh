#!/usr/bin/env bash
# Regenerates results/reference/<device>/ on this machine's GPU: the full preset, argmax on the direct back end too,
# and the tables of CUDA peers. $PYTHON needs uvkbench, and for the peers PyTorch with CUDA.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
mkdir -p results
scratch=$(mktemp -d -p results)

# A wrong or failed row is kept for a look, and fails the script at its end.
status=0
SECONDS=0
"$python" -m uvkbench run --preset full --out "$scratch/full" >/dev/null || status=$?
echo "The full preset took $SECONDS s."
"$python" -m uvkbench run argmax --preset full --backend vulkan --axis variant=grid --out "$scratch/argmax-direct" >/dev/null || status=$?

device=$("$python" -c '
import json, re, sys
print("-".join(re.findall("[a-z0-9]+", json.load(sys.stdin)["devices"][0]["name"].lower())))' <"$scratch/full/run.json")
reference="results/reference/$device"
# The raw samples and the page are large, and `uvkbench report` makes the page again.
mkdir -p "$reference/argmax-direct"
cp "$scratch"/full/{results.csv,run.json} "$reference"
cp "$scratch"/argmax-direct/{results.csv,run.json} "$reference/argmax-direct"
rm -r "$scratch"

"$python" benchmarks/peers/compare.py --results "$reference" --results "$reference/argmax-direct" --csv "$reference/peers.csv"
# Use a seed that no default was tuned on.
"$python" benchmarks/peers/drawn.py --seed "${SEED:-1000}" --summary "$reference/drawn-summary.csv"
exit $status
