#!/bin/sh
# Installs the Debian packages that the tests use and this machine lacks.
# Without root, the needed ones are unpacked into .local, and tests of the others skip.
set -eu

needed="redis-server:redis-server,redis-tools zip:zip"
optional="7z:p7zip-full bwrap:bubblewrap gcc:gcc
    x86_64-w64-mingw32-gcc:gcc-mingw-w64-x86-64-win32 i686-w64-mingw32-gcc:gcc-mingw-w64-i686-win32
    aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu,libc6-dev-arm64-cross
    smali:libsmali-java aapt:aapt,android-framework-res apksigner:apksigner
    javac:default-jdk-headless openssl:openssl
    promtool:prometheus chromium:chromium ip:iproute2 nft:nftables"

missing() {
    for pair; do
        command -v "${pair%%:*}" >/dev/null || echo "${pair#*:}" | tr , ' '
    done
}

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    packages=$(missing $needed $optional)
    [ -n "$packages" ] || exit 0
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $packages >/dev/null
    exit 0
fi

packages=$(missing $needed)
[ -n "$packages" ] || exit 0
scripts/unpack-packages.sh $packages
own=$PWD/.local
mkdir -p "$own/bin"
libraries=$(find "$own/root" -name '*.so*' -printf '%h\n' | sort -u | paste -s -d :)
for pair in $needed; do
    program=${pair%%:*}
    if [ -e "$own/root/usr/bin/$program" ]; then
        printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
            "$libraries" "$own/root/usr/bin/$program" >"$own/bin/$program"
        chmod +x "$own/bin/$program"
    fi
done
