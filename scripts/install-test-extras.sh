#!/usr/bin/env bash
# Installs what some tests need beyond scripts/setup.sh. Whatever cannot be had is named, and its tests skip.
set -uo pipefail
cd "$(dirname "$0")/.."

forge() {
    ! ls .tools/forge/{bin/glslang,bin/geckodriver,share/vulkan/registry/vk.xml} >/dev/null 2>&1 || return 0
    command -v micromamba >/dev/null || return 1
    echo "Installing a newer lavapipe and glslang, Vulkan's registry and geckodriver from conda-forge into .tools/forge."
    local action=create
    [ ! -d .tools/forge/conda-meta ] || action=install
    micromamba "$action" --yes --quiet --prefix "$PWD/.tools/forge" --channel conda-forge \
        'mesa-lavapipe=26.2' 'glslang=16' 'libvulkan-headers=1.4' 'geckodriver>=0.35'
}

# slangpy is what the extra `slang` installs, and slangtorch has a slangc. Both are Slang's own, and neither is imported.
slang() {
    [ ! -x .tools/slang/slangtorch/bin/slangc ] || return 0
    echo "Installing Slang into .tools/slang."
    UV_COMPILE_BYTECODE=0 .tools/uv/bin/uv pip install --quiet --no-deps --no-cache --python .tools/uv/bin/python \
        --target .tools/slang 'slangpy==0.43.1' 'slangtorch==1.3.22' && chmod +x .tools/slang/slangtorch/bin/slangc
}

axe() {
    [ ! -f .tools/axe/node_modules/axe-core/axe.min.js ] || return 0
    command -v npm >/dev/null || return 1
    echo "Installing axe-core, which checks the page's accessibility, into .tools/axe."
    npm install --silent --no-save --no-package-lock --ignore-scripts --prefix .tools/axe 'axe-core@~4.14'
}

skipped=""
scripts/apt-install.sh git iproute2 vulkan-validationlayers spirv-cross chromium chromium-common firefox-esr \
    openssh-server openssh-client || skipped+="; the validation layer, spirv-cross, Chromium, Firefox, SwiftShader and sshd"
forge || skipped+="; the newer lavapipe and glslang, Vulkan's registry and geckodriver, which come through micromamba"
axe || skipped+="; axe-core, which comes through npm"
slang || skipped+="; Slang"
scripts/unpack-adb.sh || skipped+="; adb and adbd"
[ -z "$skipped" ] || echo "Tests will be skipped for lack of: ${skipped#; }." >&2
