#!/usr/bin/env bash
# Installs uvkbench with plain pip into a clean environment outside the checkout, and runs it there.
# The argument is the route: wheel (the default, built from the source archive), sdist or git.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$checkout/.tools/uv/bin/uv" build --quiet --out-dir "$scratch/dist" "$checkout"
case "${1:-wheel}" in
    wheel) package=$(echo "$scratch"/dist/*.whl) ;;
    sdist) package=$(echo "$scratch"/dist/*.tar.gz) ;;
    git) package="git+file://$checkout" ;;
    *) echo "usage: $0 [wheel|sdist|git]" >&2; exit 2 ;;
esac

cd "$scratch"
"${UV_PYTHON:-python3}" -m venv environment
environment/bin/python -m pip install --quiet --no-compile "$package" ziglang
environment/bin/uvkbench doctor
environment/bin/uvkbench run argmax --axis n=4096 --axis variant=grid --out run
environment/bin/uvkbench ab argmax --axis n=4096 --axis variant=subgroup --between local_size=16,32 --threshold 99 --budget 0.01
VK_DRIVER_FILES=none VK_ICD_FILENAMES=none environment/bin/uvkbench check vote --axis subgroup_size=64 | tail -n 1
XDG_CACHE_HOME=$scratch environment/bin/python -c '
import uvkbench
from uvkbench.device.agent.build import System, built_agent
print(built_agent(System("aarch64", android=True)).name)
with uvkbench.open_device() as device:
    assert uvkbench.measure(device, "argmax", uvkbench.random_array(99)).median_us'
environment/bin/uvkbench capture --out taken -- environment/bin/python "$checkout/tests/capture/vulkan_program.py" plain
environment/bin/uvkbench run taken --max-time 0.01 --out replayed | grep '^1 ok'
environment/bin/uvkbench new mine
environment/bin/uvkbench new theirs --from mine.comp
environment/bin/pytest -q bench_mine.py | tail -n 1
