#!/usr/bin/env bash
# What `make test` skips tests without: SwiftShader and a browser, sshd, and a newer lavapipe and glslang.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/apt-install.sh chromium chromium-common openssh-server openssh-client
if [ ! -x .tools/forge/bin/glslang ]; then
    command -v micromamba >/dev/null || { echo "The newer lavapipe and glslang need micromamba on the PATH." >&2; exit 2; }
    micromamba create --yes --quiet --prefix "$PWD/.tools/forge" --channel conda-forge 'mesa-lavapipe=26.2' 'glslang=16'
fi
