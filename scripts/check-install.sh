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
"$checkout/.venv/bin/python" -m venv environment
environment/bin/python -m pip install --quiet "$package"
environment/bin/uvkbench doctor
environment/bin/uvkbench run argmax --axis n=4096 --out run
environment/bin/uvkbench new mine
environment/bin/pytest -q bench_mine.py | tail -n 1
