"""The PyTorch peer of one case: `pytorch.py FUNCTION ROWS COLS GPU`.

It compiles at once, and then answers each line of standard input with a line of JSON:

    check              {"checked": [the label of each form]}
    FORM HOLD BATCH    {"lap": {"ms": ..., "is_late": ...}}
    error              {"error": a product's, against double precision}

In place of either it may answer {"missing": why} or {"failed": why}, and end.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# The real standard output is for replies alone, whatever a library prints.
REPLIES = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
# The cases compile side by side, so pools of workers would only fight for the cores.
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"


def reply(kind: str, value: object) -> None:
    print(json.dumps({kind: value}), file=REPLIES, flush=True)


try:
    import torch
    import torch.nn.functional as F
    from products import PRODUCTS
    from torch import Tensor
except ModuleNotFoundError as error:
    reply("missing", str(error))
    sys.exit()

EPSILON = 1e-5

Outputs = tuple[Tensor, ...]
Form = Callable[..., Outputs]


def fused_chain(a: Tensor, b: Tensor) -> Outputs:
    return (F.gelu((a + b) * 0.5 + 1, approximate="tanh") * a,)


def softmax(x: Tensor) -> Outputs:
    return (torch.softmax(x, dim=-1),)


def rms_norm(x: Tensor, weight: Tensor) -> Outputs:
    return (F.rms_norm(x, weight.shape, weight, EPSILON),)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> Outputs:
    total = x + residual
    return total, *rms_norm(total, weight)


SEQUENCE, HEADS = 4096, 32


def strided_add(x: Tensor, bias: Tensor) -> Outputs:
    """Each row of `x` is a token's heads. The result is dense, with heads before tokens."""
    tokens = x.view(-1, min(x.shape[0], SEQUENCE), HEADS, x.shape[1] // HEADS)
    return ((tokens.permute(0, 2, 1, 3) + bias.view(HEADS, 1, -1)).contiguous(),)


# The camera's calibration, as `Sensor::new` has it. Gains and weights have 10 bits of fraction.
BLACK = 64
BALANCE = ((1.9, 1.0), (1.0, 1.6))
MATRIX = ((1639, -410, -205), (-307, 1536, -205), (0, -512, 1536))
MEANS, DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SHRINK = 4


def camera(raw: Tensor, gains: Tensor, gamma: Tensor) -> Outputs:
    """The stages of docs/camera.md on an RGGB frame. It gives the tensor and the histogram."""
    rows, cols = raw.shape[0], raw.shape[1] // 5 * 4
    row = torch.arange(rows, dtype=torch.int32, device=raw.device)[:, None]
    col = torch.arange(cols, dtype=torch.int32, device=raw.device)
    groups = raw.view(rows, -1, 5).int()
    samples = (groups[..., :4] << 2) | ((groups[..., 4:] >> (2 * col[:4])) & 3)
    light = (samples - BLACK).clamp(min=0).reshape(rows // 2, 2, cols // 2, 2)
    levels = ((light * gains.view(1, 2, 1, 2) + 512) >> 10).clamp(max=4095).short()

    padded = F.pad(levels.reshape(1, rows, cols), (1, 1, 1, 1), mode="reflect")[0].int()
    upright = padded[:-2] + padded[2:]
    own, sides = 4 * padded[1:-1, 1:-1], padded[1:-1, :-2] + padded[1:-1, 2:]
    ends, corners = upright[:, 1:-1], upright[:, :-2] + upright[:, 2:]
    is_top, is_left = (row & 1) == 0, (col & 1) == 0
    where = torch.where
    red = where(is_top, where(is_left, own, 2 * sides), where(is_left, 2 * ends, corners))
    # Inductor fails on `is_top == is_left`.
    green = where(((row + col) & 1) == 0, sides + ends, own)
    blue = where(is_top, where(is_left, corners, 2 * ends), where(is_left, 2 * sides, own))

    planes = []
    for x, y, z in MATRIX:
        level = ((x * red + y * green + z * blue + 2048) >> 12).clamp(0, 4095)
        boxes = gamma[level].reshape(rows // SHRINK, SHRINK, cols // SHRINK, SHRINK)
        planes.append((boxes.sum((1, 3), dtype=torch.int32) + SHRINK**2 // 2) // SHRINK**2)
    normalised = [((planes[i] / 255 - MEANS[i]) / DEVIATIONS[i]).half() for i in range(3)]

    # `bincount` cannot be compiled. With bins for each row, few atomics meet.
    luma = (54 * planes[0] + 183 * planes[1] + 19 * planes[2] + 128) >> 8
    bins = luma.new_zeros(rows // SHRINK, 256).scatter_add(1, luma.long(), torch.ones_like(luma))
    return torch.stack(normalised), bins.sum(0)


@dataclass(frozen=True)
class Case:
    """A function of some matrices, and perhaps of a weight for each column."""

    function: Form
    matrices: int = 1
    has_weight: bool = False
    dtype: torch.dtype = torch.float32
    # The relative and the absolute error that a result may have.
    bounds: tuple[float, float] = (1e-5, 1e-10)

    def inputs(self, rows: int, cols: int) -> list[Tensor]:
        shapes = [[rows, cols]] * self.matrices + [[cols]] * self.has_weight
        return [torch.empty(shape, dtype=self.dtype, device="cuda") for shape in shapes]

    def small_inputs(self, cols: int) -> list[Tensor]:
        return self.inputs(2, min(cols, 1 << 15))

    def randomise(self, inputs: list[Tensor]) -> list[Tensor]:
        return [x.uniform_(-1, 1) for x in inputs]

    def forms(self, compiled: Form, inputs: Sequence[Tensor]) -> dict[str, Form]:
        return {"torch.compile": compiled, "PyTorch eager": self.function}

    def check(self, forms: Sequence[Form], inputs: Sequence[Tensor]) -> None:
        """Holds each form to the eager result in double precision."""
        relative, absolute = self.bounds
        references = self.function(*(x.double() for x in inputs))
        for form in forms:
            for found, reference in zip(form(*inputs), references, strict=True):
                is_near = (found - reference).abs() <= reference.abs() * relative + absolute
                if not is_near.all():
                    raise ValueError(f"{int((~is_near).sum())} elements are wrong")


class Camera(Case):
    """A function of a RAW10 frame, its gains and a gamma table."""

    def inputs(self, rows: int, cols: int) -> list[Tensor]:
        raw = torch.empty(rows, cols // 4 * 5, dtype=torch.uint8, device="cuda")
        gains = torch.tensor(BALANCE, dtype=torch.float64) * (1024 * 4095 / (1023 - BLACK))
        light = torch.arange(4096, dtype=torch.float64) / 4095
        curve = torch.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        return [raw, gains.ceil().int().cuda(), (255 * curve).round().byte().cuda()]

    def small_inputs(self, cols: int) -> list[Tensor]:
        return self.inputs(2 * SHRINK, cols)

    def randomise(self, inputs: list[Tensor]) -> list[Tensor]:
        inputs[0].random_(0, 256)
        return inputs

    def forms(self, compiled: Form, inputs: Sequence[Tensor]) -> dict[str, Form]:
        """Its kernels are shorter than Python's launches of them, so they are timed as a graph."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = compiled(*inputs)

        def replay(*_: Tensor) -> Outputs:
            graph.replay()
            return outputs

        return {"torch.compile, as a graph": replay}

    def check(self, forms: Sequence[Form], inputs: Sequence[Tensor]) -> None:
        """Holds each form to the eager result, by less than one byte's step and no count."""
        reference, histogram = self.function(*inputs)
        for form in forms:
            tensor, counts = form(*inputs)
            is_near = (tensor.float() - reference.float()).abs() <= 2**-8
            if not is_near.all():
                raise ValueError(f"{int((~is_near).sum())} elements are wrong")
            if not torch.equal(counts, histogram):
                raise ValueError("the histogram is wrong")


CASES = {
    "camera": Camera(camera),
    "fused_chain": Case(fused_chain, matrices=2, bounds=(1e-5, 1e-6)),
    "softmax": Case(softmax),
    "rms_norm": Case(rms_norm, has_weight=True),
    "rms_norm_bf16": Case(rms_norm, has_weight=True, dtype=torch.bfloat16, bounds=(2**-6, 1e-10)),
    "add_rms_norm": Case(add_rms_norm, matrices=2, has_weight=True),
    "strided_add": Case(strided_add, has_weight=True, dtype=torch.bfloat16, bounds=(2**-7, 1e-10)),
}


def compile_and_wait(graph: torch.fx.GraphModule, inputs: list[Any]) -> Form:
    """The default back end of `torch.compile`, which then waits for this case's turn.

    A kernel's first run tunes it by timing. On a GPU that others were using, it would choose badly.
    """
    from torch import _inductor

    compiled: Form = _inductor.compile(graph, inputs)
    if not sys.stdin.readline():
        os._exit(0)
    return compiled


def lap(
    form: Callable[..., object], inputs: Sequence[Tensor], hold: int, batch: int
) -> dict[str, object]:
    """The twin of `Pace::lap` in race.rs."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    if hold:
        torch.cuda._sleep(hold)
    for _ in range(batch):
        form(*inputs)
    start.record()
    for _ in range(batch):
        form(*inputs)
    end.record()
    is_late = start.query()
    end.synchronize()
    return {"ms": start.elapsed_time(end), "is_late": is_late}


def serve(case: Case, rows: int, cols: int) -> None:
    # A small check loads the eager kernels now, while the other cases are compiling too.
    case.check([case.function], case.randomise(case.small_inputs(cols)))

    inputs = case.inputs(rows, cols)
    compiled = torch.compile(case.function, backend=compile_and_wait, dynamic=False, fullgraph=True)
    compiled(*case.randomise(inputs))
    forms = case.forms(compiled, inputs)
    case.check(list(forms.values()), inputs)
    reply("checked", list(forms))

    for request in sys.stdin:
        form, hold, batch = map(int, request.split())
        reply("lap", lap(list(forms.values())[form], inputs, hold, batch))


def serve_product(name: str) -> None:
    # Its inputs are large, and making them would disturb another case's timing.
    for request in sys.stdin:
        if request.strip() == "check":
            product = PRODUCTS[name](lambda function: torch.compile(function, dynamic=False))
            error, forms = product.error(), list(product.forms.values())
            reply("checked", list(product.forms))
        elif request.strip() == "error":
            reply("error", error)
        else:
            form, hold, batch = map(int, request.split())
            reply("lap", lap(forms[form], [], hold, batch))


def main(name: str, rows: int, cols: int, gpu: int) -> None:
    if not torch.cuda.is_available():
        reply("missing", "it was built without CUDA, or finds no GPU")
        return
    torch.cuda.set_device(gpu)
    torch.manual_seed(0)
    if name in PRODUCTS:
        serve_product(name)
    else:
        serve(CASES[name], rows, cols)


if __name__ == "__main__":
    try:
        main(sys.argv[1], *map(int, sys.argv[2:]))
    except Exception as error:
        traceback.print_exc()
        reply("failed", f"{type(error).__name__}: {error}")
