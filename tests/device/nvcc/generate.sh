#!/usr/bin/env bash
# Compiles cuda/*.cu with $NVCC, or the nvcc on the path.
#
#   generate.sh         rewrites ptx/, which holds a few builds of each source
#   generate.sh DIR     writes every build there, for a test run with WARPSMITH_NVCC_PTX=DIR
set -euo pipefail

here=$(dirname "$(realpath "$0")")
kept=" collectives.sm_90.O3 collectives.sm_75.O3 numbers.sm_90.O3 numbers.sm_75.fast "
kept+="memory.sm_90.lineinfo memory.sm_75.O3 language.sm_90.O3 language.sm_75.G "
out=$(realpath -m "${1:-$here/ptx}")
declare -A flags=([O3]=-O3 [lineinfo]=-lineinfo [G]=-G [fast]=--use_fast_math)

mkdir -p "$out"
cd "$here/cuda"
for source in *.cu; do
    for arch in sm_75 sm_90; do
        for build in "${!flags[@]}"; do
            name=${source%.cu}.$arch.$build
            [[ $# == 1 || $kept == *" $name "* ]] || continue
            "${NVCC:-nvcc}" -ccbin g++ -std=c++17 -ptx -arch=$arch "${flags[$build]}" "$source" -o "$out/$name.ptx"
            # What is kept names no folder of this machine, which the debugger's tables do.
            (($#)) || sed -i -E -e '/^\s*\.file/s|"[^"]*/|"|' -e 's/^(\.target \w+), debug/\1/' \
                -e '/^\s*\.section\s+\.debug_(info|abbrev|loc|ranges|macinfo|pub)/,/\}/d' -e '/^\s*$/d' "$out/$name.ptx"
        done
    done
done
