#!/bin/sh
# Install the programs that the tests need and this machine lacks.
set -eu
PACKAGES="gcc g++ clang cmake make cppcheck git pkg-config gcc-avr avr-libc avrdude arduino-core-avr libsimavr-dev libelf-dev libclang-rt-dev llvm
gcc-arm-none-eabi gcc-riscv64-unknown-elf gcc-xtensa-lx106 qemu-system-arm qemu-system-misc chromium nodejs mosquitto openssl"

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. The tests need your system's equivalents of: micropython $PACKAGES"
    exit 0
fi
[ "$(id -u)" = 0 ] && sudo="" || sudo=sudo

# Debian 12 has no MicroPython, and the tests need the raw REPL of a recent one.
if ! command -v micropython >/dev/null; then
    echo "The tests need MicroPython, and micromamba will now install it from conda-forge in /opt/micropython"
    mamba=$(command -v micromamba) || { echo "Install micromamba, or put MicroPython 1.29 on PATH"; exit 1; }
    $sudo "$mamba" create --quiet --yes --prefix /opt/micropython --channel conda-forge 'micropython>=1.29'
    $sudo ln -sf /opt/micropython/bin/micropython /usr/local/bin/micropython
fi

missing=""
for package in $PACKAGES; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0
echo "The tests need these Debian packages, and apt-get will now install them:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing
