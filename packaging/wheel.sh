#!/usr/bin/env bash
# packaging/wheel.sh x86_64|aarch64 [FOLDER]
# Builds a manylinux wheel from an sdist, into dist/ by default. conda-forge's compilers link
# against an old glibc and can cross-compile, so this needs no container.
set -euo pipefail
cd "$(dirname "$0")/.."
machine=${1:-}
case $machine in
x86_64) platform=linux-64 ;;
aarch64) platform=linux-aarch64 ;;
*) echo "Usage: $0 x86_64|aarch64 [FOLDER]" >&2 && exit 2 ;;
esac
if ! command -v micromamba >/dev/null; then
    echo "Building a wheel needs micromamba on the PATH, to fetch a compiler." >&2
    exit 1
fi
folder=$PWD/build/wheel-$machine

[ -d "$folder/compiler" ] || micromamba create --quiet --yes --prefix "$folder/compiler" \
    --channel conda-forge "gcc_impl_$platform=14" "sysroot_$platform=2.28"
rm -rf "$folder/plain"
unset SKBUILD_CMAKE_DEFINE # a wheel takes no options from a developer's shell
# An isolated build would install NumPy and cffi for the other machine, and could not import them.
CC=$folder/compiler/bin/$machine-conda-linux-gnu-gcc _PYTHON_HOST_PLATFORM=linux-$machine \
    CMAKE_ARGS="-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$machine" \
    python -m build --no-isolation --outdir "$folder/plain"
auditwheel repair --plat auto --wheel-dir "${2:-dist}" "$folder"/plain/*.whl
