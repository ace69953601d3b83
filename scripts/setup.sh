#!/usr/bin/env bash
# Makes .venv/ with uvkbench and Kompute in it.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-tools.sh

stamp="$PWD $(cksum <pyproject.toml)"
[ "$(cat .venv/.ready 2>/dev/null)" != "$stamp" ] || exit 0

echo "Setting up .venv/. Building Kompute from source takes a minute or two, once."
# uv takes the first Python on the PATH that is new enough. The system's build is optimised, and others may not be.
PATH=/usr/bin:$PATH .tools/uv/bin/uv sync --quiet --extra android --extra kompute
echo "$stamp" >.venv/.ready
