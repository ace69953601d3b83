#!/usr/bin/env bash
# Installs what some tests need beyond scripts/setup.sh. Whatever cannot be had is named, and its tests skip.
set -uo pipefail
cd "$(dirname "$0")/.."

forge() {
    [ ! -x .tools/forge/bin/glslang ] || [ ! -f .tools/forge/share/vulkan/registry/vk.xml ] || return 0
    command -v micromamba >/dev/null || return 1
    echo "Installing a newer lavapipe and glslang, and Vulkan's registry, from conda-forge into .tools/forge."
    local action=create
    [ ! -d .tools/forge/conda-meta ] || action=install
    micromamba "$action" --yes --quiet --prefix "$PWD/.tools/forge" --channel conda-forge \
        'mesa-lavapipe=26.2' 'glslang=16' 'libvulkan-headers=1.4'
}

# slangpy is what the extra `slang` installs, and slangtorch has a slangc. Both are Slang's own, and neither is imported.
slang() {
    [ ! -x .tools/slang/slangtorch/bin/slangc ] || return 0
    echo "Installing Slang into .tools/slang."
    UV_COMPILE_BYTECODE=0 .tools/uv/bin/uv pip install --quiet --no-deps --no-cache --python .tools/uv/bin/python \
        --target .tools/slang 'slangpy==0.43.1' 'slangtorch==1.3.22' && chmod +x .tools/slang/slangtorch/bin/slangc
}

skipped=""
scripts/apt-install.sh git iproute2 vulkan-validationlayers spirv-cross chromium chromium-common \
    openssh-server openssh-client || skipped+="; the validation layer, spirv-cross, Chromium, SwiftShader and sshd"
forge || skipped+="; the newer lavapipe and glslang and Vulkan's registry, which come through micromamba"
slang || skipped+="; Slang"
scripts/unpack-adb.sh || skipped+="; adb and adbd"
[ -z "$skipped" ] || echo "Tests will be skipped for lack of: ${skipped#; }." >&2
