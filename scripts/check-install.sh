#!/usr/bin/env bash
# Installs uvkbench with plain pip into a clean environment outside the checkout, and runs the README's examples there.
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

PATH=/usr/bin:$PATH python3 -m venv "$scratch/environment"
PATH=$scratch/environment/bin:$PATH
python -m pip install --quiet --no-compile "$package" ziglang
git init --quiet "$scratch/project"
cd "$scratch/project"
uvkbench --version
uvkbench doctor

readme_blocks() { sed -n '/^```'"$1"'$/,/^```$/{/^```/!p}' "$checkout/README.md"; }
# There is no phone here, and the tests' own Vulkan program stands in for llama.cpp.
examples=$(readme_blocks sh | grep '^uvkbench ' |
    sed -e 's| --device adb://||' -e 's|llama-bench .*|python "$checkout/tests/capture/vulkan_program.py" plain|')
while read -r -u 3 example; do
    if [[ $example == *--against* ]]; then
        git add ./*.py ./*.comp
        git -c user.name=test -c user.email=test commit --quiet --message "Start"
        # On a busy CPU, two copies of one kernel can differ by chance.
        example+=" --threshold 900"
    fi
    echo "+ $example"
    eval "$example" | tail -n 1
done 3<<<"$examples"
readme_blocks python >example.py
python example.py | grep -c ' samples)' | grep -x 2

# These need files of the package, or its pytest plugin, that no example above uses.
XDG_CACHE_HOME=$scratch python -c '
from uvkbench.device.agent.build import System, built_agent
print(built_agent(System("aarch64", android=True)).name)'
VK_DRIVER_FILES=none VK_ICD_FILENAMES=none uvkbench check vote --axis subgroup_size=64 | tail -n 1
uvkbench new theirs --from blur.comp
pytest -q bench_blur.py | tail -n 1
