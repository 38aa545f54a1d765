#!/usr/bin/env bash
# Runs what `cargo xtask interop DIR` gathered. It needs a GPU, PyTorch for CUDA 13, and no Rust.
set -uo pipefail
here=$(dirname "$(realpath "$0")")

# The cuBLAS that pip installs with PyTorch is not on the loader's path.
cublas=$(python3 -c '
from importlib.metadata import files
print(next(f.locate().parent for f in files("nvidia-cublas") if f.name.startswith("libcublas.so")))
' 2>/dev/null)
path=${cublas:+$cublas:}${LD_LIBRARY_PATH:-}

status=0
LD_LIBRARY_PATH=${path%:} timeout 120 "$here/interop" || status=1
timeout 120 python3 "$here/tensors.py" || status=1
exit $status
