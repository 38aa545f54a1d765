#!/usr/bin/env bash
# Rewrites ptx/ from cuda/*.cu, with $NVCC or the nvcc on the path.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/cuda"
build() {
    "${NVCC:-nvcc}" -ccbin g++ -std=c++17 -ptx -gencode arch=compute_90a,code=compute_90a "${@:2}" "$1.cu" -o "../ptx/$1.ptx"
    # What is kept names no folder of this machine, and has no debugger's tables.
    sed -i -E -e '/^\s*\.file/s|"[^"]*/|"|' -e '/^\s*(\/\/ (begin|end) inline asm)?\s*$/d' "../ptx/$1.ptx"
}
build pipelines -lineinfo
build library
