#!/bin/sh
# Unpacks Debian packages, and the libraries that they lack, into .local/root. It needs no root.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. Install its equivalent of: $*" >&2
    exit 1
fi
own=$PWD/.local
mkdir -p "$own/apt/lists/partial" "$own/apt/cache/archives/partial" "$own/root"
apt() {
    apt-get -qq -o Dir::State::Lists="$own/apt/lists" -o Dir::Cache="$own/apt/cache" \
        -o Debug::NoLocking=1 "$@"
}
apt update
apt install -y --reinstall --download-only --no-install-recommends "$@"
for package in "$own"/apt/cache/archives/*.deb; do
    dpkg-deb -x "$package" "$own/root"
done
