#!/usr/bin/env bash
# Unpacks Debian's adb and adbd into .tools/adb, for the tests. Nothing is installed, and apt's own sources and lists
# stay as they are. That adbd has no authentication and listens everywhere: only tests/android/sandbox.py may start it.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$PWD/.tools/adb
[ ! -e "$target" ] || exit 0
# shellcheck source=/dev/null
if ! source /etc/os-release 2>/dev/null || [ "${ID:-}" != debian ]; then
    exit 1
fi

echo "Unpacking adb and adbd into .tools/adb."
mkdir -p .tools
work=$(mktemp -d "$PWD/.tools/adb.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,archives/partial,root}
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un)")
packages=(adb adbd)
if [ "${VERSION_CODENAME:-}" = bookworm ]; then
    # Its adbd is in backports, on the mirror that the system already uses.
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
    printf 'deb %s %s main\n' "$mirror" bookworm "$mirror" bookworm-backports >"$work/sources.list"
    apt+=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -t bookworm-backports)
fi
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "${packages[@]}" >/dev/null
for package in "$work"/archives/*.deb; do
    dpkg-deb --extract "$package" "$work/root"
done
chmod 755 "$work/root"
mv "$work/root" "$target"
