"""Compiles the tests' Triton kernels to PTX, and has NumPy work out their products.

It needs no GPU. Run it in this folder.
"""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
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


def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    side: tl.constexpr,
) -> None:
    """Gives one square tile of `a @ b`, by masked loads."""
    rows = (tl.program_id(0) * side + tl.arange(0, side))[:, None]
    cols = (tl.program_id(1) * side + tl.arange(0, side))[None, :]
    total = tl.zeros((side, side), tl.float32)
    for start in range(0, k, 32):
        ks = start + tl.arange(0, 32)
        x = tl.load(a + rows * k + ks[None, :], (rows < m) & (ks[None, :] < k), 0.0)
        y = tl.load(b + ks[:, None] * n + cols, (ks[:, None] < k) & (cols < n), 0.0)
        total = tl.dot(x, y, total)
    tl.store(c + rows * n + cols, total, (rows < m) & (cols < n))


def tiled_product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    side: tl.constexpr,
) -> None:
    """Gives the same by TMA, with warps that specialise if the tile is large."""
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [side, 32])
    right = tl.make_tensor_descriptor(b, [k, n], [n, 1], [32, 64])
    out = tl.make_tensor_descriptor(c, [m, n], [n, 1], [side, 64])
    row, col = tl.program_id(0) * side, tl.program_id(1) * 64
    total = tl.zeros((side, 64), tl.float32)
    for start in tl.range(0, k, 32, warp_specialize=side > 64):
        total = tl.dot(left.load([row, start]), right.load([start, col]), total)
    out.store([row, col], total)


def save(name: str, source: ASTSource, arch: int, blocks: int = 1) -> None:
    """Saves a kernel of 4 warps, in clusters of so many blocks."""
    options = {"num_warps": 4, "num_ctas": blocks}
    compiled = triton.compile(source, GPUTarget("cuda", arch, 32), options)
    # Lines and debug sections hold this machine's paths.
    ptx = compiled.asm["ptx"].split("\t.file")[0]
    ptx = re.sub(r"(?m)^\s*(\.loc\s|\$L__(tmp|func_)|// (begin|end) inline).*\n", "", ptx)
    shared = compiled.metadata.shared
    note = f"// Triton {triton.__version__}. It needs {shared} bytes of shared memory.\n"
    Path(f"{name}.ptx").write_text(note + ptx)


def save_of_vector(kernel: Callable[..., None]) -> None:
    """Saves the kernel for 64 floats, so that two warps hold each element."""
    signature = {"x": "*fp32", "out": "*fp32", "n": "constexpr"}
    save(kernel.__name__, ASTSource(triton.jit(kernel), signature, {"n": 64}), 90)


def of_matrices(kernel: Callable[..., None], element: str, side: int) -> ASTSource:
    """Promises that all arguments are multiples of 16, so that Triton pipelines the loads."""
    signature = {"a": element, "b": element, "c": "*fp32"}
    signature |= {"m": "i32", "n": "i32", "k": "i32", "side": "constexpr"}
    multiples = {(at,): [["tt.divisibility", 16]] for at in range(6)}
    return ASTSource(triton.jit(kernel), signature, {"side": side}, multiples)


def save_products() -> None:
    """Saves matrices that no tile divides, their products, and the kernels for them."""
    random = np.random.default_rng(1)
    a, b = random.standard_normal((80, 144)), random.standard_normal((144, 16))
    for name, element, dtype in [("f16", "*fp16", np.float16), ("tf32", "*fp32", np.float32)]:
        x, y = a.astype(dtype), b.astype(dtype)
        np.save(f"a.{name}", x)
        np.save(f"b.{name}", y)
        np.save(f"c.{name}", x.astype(np.float64) @ y.astype(np.float64))
        for arch in [80, 90]:
            save(f"product.{name}.sm_{arch}", of_matrices(product, element, 64), arch)
    # Several warps hold each element of so small a tile.
    save("product.small", of_matrices(product, "*fp16", 16), 90)
    save("product.clusters", of_matrices(product, "*fp16", 128), 90, blocks=2)
    save("tiled_product", of_matrices(tiled_product, "*fp16", 64), 90)
    save("tiled_product.specialised", of_matrices(tiled_product, "*fp16", 128), 90)


if __name__ == "__main__":
    for each in [total, sort, running_total]:
        save_of_vector(each)
    save_products()
