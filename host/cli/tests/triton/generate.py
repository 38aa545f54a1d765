"""Compiles the tests' Triton kernels to PTX, which needs no GPU. Run it in this folder."""

import re
from collections.abc import Callable
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


def total(x: tl.tensor, out: tl.tensor, n: tl.constexpr) -> None:
    """Adds up `n` elements."""
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, n))))


def sort(x: tl.tensor, out: tl.tensor, n: tl.constexpr) -> None:
    """Sorts `n` elements."""
    at = tl.arange(0, n)
    tl.store(out + at, tl.sort(tl.load(x + at)))


def running_total(x: tl.tensor, out: tl.tensor, n: tl.constexpr) -> None:
    """Gives the inclusive sums of `n` elements."""
    at = tl.arange(0, n)
    tl.store(out + at, tl.cumsum(tl.load(x + at)))


def save(kernel: Callable[..., None]) -> None:
    """Saves the kernel for 64 floats in 4 warps, so that two warps hold each element."""
    signature = {"x": "*fp32", "out": "*fp32", "n": "constexpr"}
    source = ASTSource(triton.jit(kernel), signature, {"n": 64})
    target = GPUTarget("cuda", 90, 32)
    compiled = triton.compile(source, target, {"num_warps": 4})
    # Lines and debug sections hold this machine's paths.
    ptx = compiled.asm["ptx"].split("\t.file")[0]
    ptx = re.sub(r"(?m)^\s*(\.loc\s|\$L__(tmp|func_)|// (begin|end) inline).*\n", "", ptx)
    shared = compiled.metadata.shared
    note = f"// Triton {triton.__version__}. It needs {shared} bytes of shared memory.\n"
    Path(f"{kernel.__name__}.ptx").write_text(note + ptx)


if __name__ == "__main__":
    for each in [total, sort, running_total]:
        save(each)
