#!/usr/bin/env bash
# Unpacks Debian unstable's Mesa, with all that it needs, into the new folder that is named, for UVKBENCH_MESA.
# Nothing is installed, and apt's own sources and lists stay as they are.
set -euo pipefail
[ $# -eq 1 ] && [ ! -e "$1" ] || { echo "usage: $0 NEW_FOLDER" >&2; exit 2; }

# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
[ -n "$mirror" ] || { echo "This needs Debian, after apt-get update." >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial
echo "deb $mirror unstable main" >"$work/sources.list"
# With nothing known to be installed, apt fetches every dependency, down to the C library.
touch "$work/status"
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
    -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends mesa-vulkan-drivers mesa-drm-shim >/dev/null
mkdir -p "$1"
for package in "$work"/archives/*.deb; do
    dpkg-deb --extract "$package" "$1"
done
