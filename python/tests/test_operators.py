"""Kernels as PyTorch's operators, on the emulator and on a GPU."""

import struct
from collections.abc import Callable

import fixtures
import pytest
import warpsmith_kernels as kernels
from conftest import in_a_new_process, torch_on

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> str:
    torch_on(request.param)
    torch.manual_seed(0)
    torch.compiler.reset()
    return request.param


def test_operators_declare_what_they_write_and_pass_opcheck(device: str) -> None:
    kernels.register_operators()
    fixtures.register_operators()
    stock, own = torch.ops.warpsmith_kernels, torch.ops.fixtures
    x, y, out, other = torch.randn(4, 8, 16, device=device).unbind()
    x, y, out, other = (it.clone() for it in (x, y, out, other))
    whole = [it.int() for it in (x, out, y)]
    for operator, arguments, written in [
        (stock.vector_add, (x, y, out), ["sum"]),
        (stock.increment, (x, 1.5, [2], [64]), ["data"]),
        (stock.add_rms_norm, (x, y, x[0].clone(), 1e-3, other, out), ["sum", "out"]),
        (stock.matmul, (x.bfloat16(), y.bfloat16().T, out[:, :8].bfloat16()), ["c"]),
        (own.combine, ("Add", True, *whole, 3), ["out"]),
        (own.combine, ("Add", True, *whole[:2]), ["out"]),
        (own.softsign_twice, (2.0, x, out), ["y"]),
    ]:
        assert [it.name for it in operator.default._schema.arguments if it.is_write] == written
        torch.library.opcheck(operator.default, arguments)


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_compiles_as_one_graph(device: str, dynamic: bool) -> None:
    @torch.compile(fullgraph=True, dynamic=dynamic)
    def compiled(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        sums, total = torch.empty_like(x), x.new_empty(())
        kernels.vector_add(x * 2, b=y.T, sum=sums)
        kernels.increment(sums[1:], 1, block=64)
        kernels.max(sums, total)
        return sums + total

    for rows in (5, 9):
        x, y = torch.randn(rows, 33, device=device), torch.randn(33, rows, device=device)
        sums = x * 2 + y.T
        sums[1:] += 1
        assert torch.equal(compiled(x, y), sums + sums.max())


def test_an_operator_reads_a_copy_of_an_input_that_it_writes(device: str) -> None:
    def function(x: torch.Tensor) -> torch.Tensor:
        y = torch.mm(x, x)
        out = y.clone()
        kernels.transpose(y, out)
        return out

    x = torch.arange(4.0, device=device).view(2, 2)
    assert torch.compile(function, fullgraph=True)(x).tolist() == [[2, 6], [3, 11]]
    stock, x = torch.ops.warpsmith_kernels, x.flatten()
    stock.vector_add(x[:3], x[:3], x[1:])
    assert x.tolist() == [0, 0, 2, 4]
    with pytest.raises(ValueError, match="overlaps `sum`"):
        stock.add_rms_norm(x[None], x[None], x, 0.0, x[None], x[None])


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize("tracer", ["jit", "real", "fake", "pre_dispatch"])
def test_a_tracer_records_a_call_or_is_refused(device: str, tracer: str) -> None:
    from torch.fx.experimental.proxy_tensor import make_fx

    def trace(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        example = torch.ones(1, device=device)
        if tracer == "jit":
            return torch.jit.trace(function, example)
        options = {"pre_dispatch": True} if tracer == "pre_dispatch" else {"tracing_mode": tracer}
        return make_fx(function, **options)(example)

    def double(x: torch.Tensor) -> torch.Tensor:
        out = torch.zeros_like(x)
        kernels.vector_add(x, x, out)
        kernels.increment(out, 0.5)
        return out

    def weigh(x: torch.Tensor) -> torch.Tensor:
        fixtures.weigh(bytes(8), x.new_zeros(1, 8, dtype=torch.uint8), x)
        return x

    assert trace(double)(torch.full((1,), 5.0, device=device)) == 10.5
    with pytest.raises(RuntimeError, match=r"weigh\(\) has no operator"):
        trace(weigh)


def test_a_function_with_no_operator_breaks_the_graph_and_still_runs(device: str) -> None:
    @torch.compile(backend="aot_eager")
    def compiled(pairs: torch.Tensor) -> torch.Tensor:
        out = torch.zeros(1, device=device)
        fixtures.weigh(first, pairs, out)
        return out + 1

    first = struct.pack("If", 3, 2)
    assert compiled(torch.tensor([list(first)], dtype=torch.uint8, device=device)) == 25


def test_the_compiler_registers_operators_that_nothing_else_has() -> None:
    in_a_new_process("""
import warpsmith_kernels
import torch

x = torch.zeros(3)
assert not hasattr(torch.ops.warpsmith_kernels, "increment")
torch.compile(lambda x: warpsmith_kernels.increment(x, 2), fullgraph=True, backend="aot_eager")(x)
assert x.tolist() == [2, 2, 2]
warpsmith_kernels.increment(x, 1)
torch.compile(lambda x: warpsmith_kernels.increment(x, 3), fullgraph=True, backend="aot_eager")(x)
assert x.tolist() == [6, 6, 6]
""")


@pytest.mark.parametrize("strict", [False, True])
def test_an_export_has_the_operator(device: str, strict: bool) -> None:
    class Increment(torch.nn.Module):
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            y = x.clone()
            kernels.increment(y, 2)
            return y

    x = torch.ones(3, device=device)
    assert torch.export.export(Increment(), (x,), strict=strict).module()(2 * x).tolist() == [4] * 3


def test_a_pair_of_kernels_passes_gradcheck_and_compiles(device: str) -> None:
    from softsign import Softsign

    x = torch.randn(3, 5, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(Softsign.apply, (x, 1.5))

    loss = torch.compile(lambda x: Softsign.apply(x, 1.5).sum(), fullgraph=True)(x)
    expected = (1.5 * x / (1 + x * x).sqrt()).sum()
    torch.testing.assert_close(torch.autograd.grad(loss, x), torch.autograd.grad(expected, x))


def test_no_gradient_is_lost_or_wrong_in_silence(device: str) -> None:
    x, out = torch.ones(3, device=device, requires_grad=True), torch.zeros(3, device=device)
    for function in (kernels.vector_add, torch.compile(kernels.vector_add)):
        with pytest.raises(ValueError, match="`a` requires grad"):
            function(x, x, out)
    product = (x * out).sum()
    with torch.no_grad():
        kernels.vector_add(x, x, out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with torch.inference_mode():
        kernels.increment(torch.zeros(3, device=device), 1)


def test_no_tangent_is_lost_in_silence(device: str) -> None:
    from torch.autograd import forward_ad

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(_: object, x: torch.Tensor) -> torch.Tensor:
            out = torch.empty_like(x)
            kernels.vector_add(x, x, out)
            return out

        jvp = forward

    kernels.register_operators()
    x, out = torch.ones(3, device=device), torch.zeros(3, device=device)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x.clone(), 3 * x)
        for function in (kernels.vector_add, torch.ops.warpsmith_kernels.vector_add):
            with pytest.raises(ValueError, match="`b` has a tangent"):
                function(x, dual, out)
        kernels.vector_add(x, x, out)
        assert forward_ad.unpack_dual(Double.apply(dual)).tangent.tolist() == [6] * 3


def test_tensors_that_are_not_what_their_memory_holds_are_refused(device: str) -> None:
    out = torch.zeros(3, device=device)
    z = torch.ones(3, dtype=torch.complex64, device=device)
    with pytest.raises(ValueError, match="`b` is negated or conjugated"):
        fixtures.inner_product(z, z.conj(), z.new_zeros(1))
    negated = z.conj().imag
    with pytest.raises(ValueError, match="`a` is negated"):
        kernels.vector_add(negated, negated, out)
    for tensor in (out.to_sparse(), out.to("meta")):
        with pytest.raises((TypeError, ValueError), match="`data`"):
            kernels.increment(tensor, 1)
    with torch._subclasses.FakeTensorMode():
        fake = torch.zeros(3, device=device)
    with pytest.raises((TypeError, ValueError), match="`data`"):
        kernels.increment(fake, 1)
