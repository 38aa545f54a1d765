"""Tuning the stock products and attention, and the file of choices."""

import json
from pathlib import Path

import numpy as np
import pytest
import warpsmith_kernels as kernels
from conftest import Array, in_a_new_process, normal, torch_on

SPLIT = "tile=128x64 splits=4"
# The first and last terms cancel. Those between are lost one by one, but not as sums of parts.
PROGRAM = """
import torch, warpsmith_kernels as kernels
a, b = torch.ones(2, 256), torch.ones(256, 8)
a[:, 0], a[:, 255] = 2.0**30, -(2.0**30)
a[:, 64:192] = 2
a, b, c = (it.bfloat16().to({device!r}) for it in (a, b, torch.zeros(2, 8)))
def product():
    kernels.matmul(a, b, c)
    return c.cpu()[0, 0].item()
"""


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> str:
    torch_on(request.param)
    return str(request.param)


def narrow(values: np.ndarray, device: str) -> Array:
    return torch_on(device).tensor(values, device=device).bfloat16()


def test_a_product_is_tuned_and_its_tensors_are_left_alone(device: str) -> None:
    m, k, n = (20, 256, 72) if device == "cpu" else (768, 8192, 1536)
    a, w, c = (narrow(normal(*shape), device) for shape in [(m, k), (n, k), (m, n)])
    before, version = c.clone(), c._version
    report = kernels.tune(kernels.matmul, a, w.t(), c=c, rtol=1e-2, atol=1e-2)
    assert c.equal(before)
    assert c._version == version
    assert (report.rejected, report.trials[0][0]) == ([], "default")
    assert all((time is None) == (device == "cpu") for _, time in report.trials)
    assert (report.best is None) == (device == "cpu")
    assert all(name in str(report) for name, _ in report.trials)
    kernels.matmul(a, w.t(), c)
    assert c.double().allclose(a.double() @ w.double().t(), rtol=1e-2, atol=1e-2)


def test_attention_is_tuned(device: str) -> None:
    shape = (1, 2, 130, 8) if device == "cpu" else (4, 16, 1024, 128)
    q, k, v, out = (narrow(normal(*shape, seed=seed), device) for seed in range(4))
    report = kernels.tune(kernels.attention, q, k, v, is_causal=True, out=out)
    assert report.rejected == []
    report.choose("matrices=2")
    kernels.attention(q, k, v, True, out)
    attend = torch_on(device).nn.functional.scaled_dot_product_attention
    due = attend(q.double(), k.double(), v.double(), is_causal=True)
    assert out.double().allclose(due, rtol=2e-2, atol=2e-2)


def test_a_choice_is_saved_and_another_process_takes_it(device: str, tmp_path: Path) -> None:
    path = tmp_path / "my choices.jsonl"
    start = PROGRAM.format(device=device)
    first = f"""
default = product()
assert {SPLIT!r} in kernels.tune(kernels.matmul, a, b, c).rejected
kernels.tune(kernels.matmul, a, b, c, atol=1000).choose({SPLIT!r})
print(default, product())
kernels.save_choices({str(path)!r})
"""
    default, tuned = in_a_new_process(start + first).stdout.split()
    assert default != tuned
    header, line = map(json.loads, path.read_text().splitlines())
    assert header == {"warpsmith_choices": 1}
    assert (line["class"], line["choice"]) == ("a=2x256 b=256x8 c=2x8", SPLIT)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    second = f"kernels.load_choices({str(path)!r})\nprint(product())"
    assert in_a_new_process(start + second).stdout.split() == [tuned]


def test_mistakes_are_clear_errors(tmp_path: Path) -> None:
    x, out, path = normal(4), np.zeros(4, np.float32), tmp_path / "choices.jsonl"
    report = kernels.tune(kernels.vector_add, x, x, out)
    assert report.trials == [("default", None)]
    assert not out.any()
    with pytest.raises(ValueError, match="no accepted candidate"):
        report.choose("other")
    with pytest.raises(TypeError, match="a kernel of this package"):
        kernels.tune(print, x)
    with pytest.raises(TypeError, match="missing a required argument"):
        kernels.tune(kernels.vector_add, x)
    with pytest.raises(ValueError, match="tolerance"):
        kernels.tune(kernels.vector_add, x, x, out, rtol=-1)
    with pytest.raises(ValueError, match="overlaps"):
        kernels.tune(kernels.vector_add, x, out, out)
    with pytest.raises(FileNotFoundError, match=r"choices\.jsonl"):
        kernels.load_choices(path)
    path.write_text('{"warpsmith_choices": 2}\n')
    for function in kernels.load_choices, kernels.save_choices:
        with pytest.raises(ValueError, match="format version 2"):
            function(path)
    assert path.read_text() == '{"warpsmith_choices": 2}\n'
