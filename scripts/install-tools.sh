#!/usr/bin/env bash
# Installs the system packages that uvkbench needs, and uv into .tools/.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/apt-install.sh ca-certificates python3 python3-venv python3-dev g++ make \
    libvulkan1 libvulkan-dev libfmt-dev glslang-tools spirv-tools mesa-vulkan-drivers

# uv, because only it reads kp's build settings from pyproject.toml.
if ! .tools/uv/bin/uv --version >/dev/null 2>&1; then
    python3 -m venv --clear .tools/uv
    .tools/uv/bin/python -m pip install --quiet 'uv>=0.9,<1'
fi
