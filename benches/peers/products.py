"""The peers of the kernels on the tensor cores, for `pytorch.py` to run."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

Form = Callable[[], Tensor]
Compile = Callable[[Callable[..., Tensor]], Callable[..., Tensor]]

SAMPLES = 64
BATCH, HEADS, LENGTH = 4, 32, 4096
CAP, WINDOW = 30.0, 1024
# Rows, terms and columns. They were fixed before any was timed, and must not be changed.
LAYERS = {
    "qkv": (2048, 4096, 6144),  # Llama 3 8B, a prompt
    "decode": (32, 14336, 4096),  # Its down projection, a token of 32 sequences
    "shard": (128, 1024, 8192),  # An eighth of Llama 3 70B's output projection
    "chunk": (512, 3584, 18944),  # Qwen2.5 7B's gate, a part of a prompt
    "expert": (200, 4096, 14336),  # One of Mixtral's
    "logits": (1024, 768, 50304),  # GPT-2, with its vocabulary padded
    "encoder": (12288, 768, 3072),  # BERT base, 32 sequences of 384
    "vision": (12608, 1024, 1024),  # ViT-L/16, 64 images
    "adapter": (8192, 4096, 64),  # LoRA, of rank 64
    "gradient": (768, 16384, 3072),  # Of a weight of GPT-2, over 16,384 tokens
}


@dataclass(frozen=True)
class Product:
    """Ways to work out one result, by their labels, and any of its rows in double precision."""

    forms: dict[str, Form]
    row: Callable[[int], Tensor]

    def error(self) -> float:
        """As `race` in products.rs has it, for the most accurate form."""
        errors = []
        for form in self.forms.values():
            found = form().flatten(0, -2)
            rows = range(len(found) - 1, -1, -(len(found) // SAMPLES | 1))
            shares = [(found[row] - self.row(row)).norm() / self.row(row).norm() for row in rows]
            errors.append(float(torch.stack(shares).square().mean().sqrt()))
        if not max(errors) < 0.01:
            raise ValueError(f"the errors are {errors}")
        return min(errors)


def random(*shape: int) -> Tensor:
    return torch.empty(shape, device="cuda").uniform_(-1, 1).bfloat16()


def matmul(m: int, k: int, n: int) -> Product:
    a, w = random(m, k), random(n, k)
    b = w.t().contiguous()
    forms: dict[str, Form] = {"cuBLAS": lambda: a @ b, "cuBLAS, b transposed": lambda: a @ w.t()}
    return Product(forms, lambda row: w.double() @ a[row].double())


def matmul_fp8(side: int) -> Product:
    x, w = (random(side, side).to(torch.float8_e4m3fn) for _ in range(2))
    one = torch.ones(1, device="cuda")
    forms: dict[str, Form] = {
        "torch._scaled_mm": lambda: torch._scaled_mm(x, w.t(), one, one, out_dtype=torch.bfloat16)
    }
    return Product(forms, lambda row: w.double() @ x[row].double())


def linear_gelu(side: int) -> Product:
    x, w, bias = random(side, side), random(side, side), random(side)
    return Product(
        {"torch._addmm_activation": lambda: torch._addmm_activation(bias, x, w.t(), use_gelu=True)},
        lambda row: F.gelu(w.double() @ x[row].double() + bias, approximate="tanh"),
    )


def swiglu(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(x @ gate.t()) * (x @ up.t())


def linear_swiglu(compile_: Compile, m: int, k: int, n: int) -> Product:
    x, gate, up = random(m, k), random(n, k), random(n, k)
    compiled = compile_(swiglu)
    return Product(
        {"torch.compile": lambda: compiled(x, gate, up)},
        lambda row: swiglu(x[row].double(), gate.double(), up.double()),
    )


def attention(compile_: Compile, head: int, window: int | None, is_capped: bool) -> Product:
    """Each query sees all keys, or else its own and those before, `window` in all."""
    q, k, v = (random(BATCH, HEADS, LENGTH, head) for _ in range(3))

    def cap(score: Tensor, *_: Tensor) -> Tensor:
        return CAP * torch.tanh(score / CAP) if is_capped else score

    def row(number: int) -> Tensor:
        matrix, query = divmod(number, LENGTH)
        seen = slice(max(query + 1 - window, 0), query + 1) if window else slice(None)
        keys, values = (each.flatten(0, 1)[matrix, seen].double() for each in (k, v))
        return cap(keys @ q.flatten(0, 2)[number].double() / head**0.5).softmax(0) @ values

    def cudnn() -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return F.scaled_dot_product_attention(q, k, v, is_causal=window is not None)

    if not is_capped:
        return Product({"cuDNN": cudnn}, row)

    def sees(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (query - key < WINDOW)

    mask, flex = create_block_mask(sees, None, None, LENGTH, LENGTH), compile_(flex_attention)
    forms: dict[str, Form] = {
        "compiled flex_attention": lambda: flex(q, k, v, score_mod=cap, block_mask=mask)
    }
    return Product(forms, row)


# Each call makes the case's next product.
layers = iter(LAYERS.values())
PRODUCTS: dict[str, Callable[[Compile], Product]] = {
    "tuned_matmul": lambda _: matmul(*next(layers)),
    "matmul_1024": lambda _: matmul(1024, 1024, 1024),
    "matmul_4096": lambda _: matmul(4096, 4096, 4096),
    "matmul_8192": lambda _: matmul(8192, 8192, 8192),
    "matmul_ffn": lambda _: matmul(4096, 4096, 11008),
    "matmul_skinny": lambda _: matmul(16, 8192, 8192),
    "matmul_odd": lambda _: matmul(4095, 4099, 4097),
    "matmul_fp8": lambda _: matmul_fp8(8192),
    "linear_gelu": lambda _: linear_gelu(4096),
    "linear_swiglu": lambda compile_: linear_swiglu(compile_, 4096, 4096, 11008),
    "attention_128": lambda compile_: attention(compile_, 128, None, False),
    "attention_128_causal": lambda compile_: attention(compile_, 128, LENGTH, False),
    "attention_64": lambda compile_: attention(compile_, 64, None, False),
    "attention_64_causal": lambda compile_: attention(compile_, 64, LENGTH, False),
    "attention_custom": lambda compile_: attention(compile_, 128, WINDOW, True),
}
