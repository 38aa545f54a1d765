"""Streams, graphs, threads and long runs, on a GPU."""

import ctypes
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import FrameType

import fixtures
import pytest
import warpsmith_kernels as kernels
from conftest import in_a_new_process

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")

# Tens of milliseconds, so that work in the wrong stream reads too soon.
SLOW = 5_000_000
KERNEL_NODE, MEMSET_NODE = 0, 2


def test_it_runs_in_pytorchs_current_stream() -> None:
    x, y, out = torch.zeros(3, 1024, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # Loading a kernel waits for the GPU, so only the later rounds could show a wrong stream.
        for value in range(3):
            torch.cuda._sleep(20 * SLOW)
            x.fill_(value)
            fixtures.slow_increment(SLOW, x, y)
            kernels.vector_add(y, y, out)
            assert out.tolist() == [2 * (value + 1)] * 1024


def test_a_kernel_that_can_panic_makes_no_call_wait() -> None:
    table, out = torch.zeros(2, 8, device="cuda")
    indices = torch.zeros(8, dtype=torch.int64, device="cuda")
    fixtures.look_up(table, indices, out)
    torch.cuda._sleep(200 * SLOW)
    for _ in range(3):
        fixtures.look_up(table, indices, out)
    assert not torch.cuda.current_stream().query()
    fixtures.synchronize()
    assert torch.cuda.current_stream().query()


def test_a_wait_lets_other_threads_run() -> None:
    x, y = torch.zeros(2, 8, device="cuda")
    fixtures.slow_increment(20 * SLOW, x, y)
    waiting = threading.Thread(target=fixtures.synchronize)
    waiting.start()
    # To see the work unfinished a thousand times, this thread must have had the GIL meanwhile.
    assert not any(torch.cuda.current_stream().query() for _ in range(1000))
    waiting.join()


def test_it_runs_in_cupys_current_stream_and_its_graphs() -> None:
    cupy = pytest.importorskip("cupy")
    x, y, total = cupy.zeros(1024, "f4"), cupy.zeros(1024, "f4"), cupy.zeros(1, "f4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        fixtures.slow_increment(SLOW, x, y)
        kernels.sum(y, total)
        graph = stream.end_capture()
        for value in range(6):
            x.fill(value)
            if value % 2:
                graph.launch(stream)
            else:
                fixtures.slow_increment(SLOW, x, y)
                kernels.sum(y, total)
            assert total.item() == 1024 * (value + 1)


def test_libraries_mix_in_one_stream_and_on_one_device() -> None:
    cupy = pytest.importorskip("cupy")
    x, out = torch.ones(4, device="cuda"), cupy.zeros(4, "f4")
    with pytest.raises(ValueError, match="`b` is on the host, but `a` is on gpu:0"):
        kernels.vector_add(x, x.cpu(), out)
    with torch.cuda.stream(torch.cuda.Stream()):  # noqa: SIM117
        with pytest.raises(ValueError, match="`sum` is of a library whose current stream"):
            kernels.vector_add(x, x, out)
    assert out.tolist() == [0] * 4
    kernels.vector_add(x, x, out)
    assert out.tolist() == [2] * 4


def test_a_call_waits_for_a_library_whose_stream_is_unknown() -> None:
    class Unknown:
        def __dlpack__(self, **options: object) -> object:
            return x.__dlpack__(**options)

    x, y = torch.ones(2, 8, device="cuda")
    fixtures.slow_increment(10 * SLOW, Unknown(), y)
    assert torch.cuda.current_stream().query() and y.tolist() == [2] * 8


def test_jaxs_arrays_are_read_and_never_written() -> None:
    pytest.importorskip("jax")
    in_a_new_process("""
import os
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import cupy, jax, pytest, warpsmith_kernels

x, out = jax.numpy.arange(3.0), cupy.zeros(3, "f4")
warpsmith_kernels.vector_add(x, x, out)
assert out.tolist() == [0, 2, 4]
with pytest.raises(ValueError, match="`data` is written, and is read-only"):
    warpsmith_kernels.increment(x, 1)
""")


def node_types(graph: int) -> list[int]:
    driver, nodes = ctypes.CDLL("libcuda.so.1"), (ctypes.c_void_p * 64)()
    count, kind = ctypes.c_size_t(len(nodes)), ctypes.c_int()
    assert driver.cuGraphGetNodes(ctypes.c_void_p(graph), nodes, ctypes.byref(count)) == 0
    kinds = []
    for node in nodes[: count.value]:
        assert driver.cuGraphNodeGetType(ctypes.c_void_p(node), ctypes.byref(kind)) == 0
        kinds.append(kind.value)
    return kinds


def test_a_graph_replays_totals_scans_products_and_algorithms() -> None:
    x, sums, twice = torch.zeros(3, 50_000, device="cuda")
    a, c = (
        torch.zeros(64, 2051, device="cuda").bfloat16(),
        torch.zeros(64, 64, device="cuda").bfloat16(),
    )
    total, graph = torch.zeros((), device="cuda"), torch.cuda.CUDAGraph(keep_graph=True)
    capturing = torch.cuda.Stream()
    with torch.cuda.graph(graph, stream=capturing):
        kernels.scan(x, sums)
        kernels.sum(x, total)
        kernels.matmul(a, a.T, c)
        fixtures.softsign_twice(1, x[None], twice[None])
    assert set(node_types(graph.raw_cuda_graph())) == {KERNEL_NODE, MEMSET_NODE}
    # These would get the graph's scratch, were it not in the graph's own pool.
    with torch.cuda.stream(capturing):
        later = [torch.full_like(x, 7) for _ in range(8)]
    for stream in [torch.cuda.current_stream(), torch.cuda.Stream()] * 2:
        x.random_(0, 100)
        a.random_(-1, 2)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            graph.replay()
        torch.cuda.synchronize()
        assert torch.equal(sums, x.double().cumsum(0).float()) and total == x.double().sum()
        assert torch.equal(c, (a.double() @ a.double().T).bfloat16())
        torch.testing.assert_close(twice, x / (1 + 2 * x * x).sqrt())
    assert all((it == 7).all() for it in later)


def test_the_compilers_own_graphs_replay_it() -> None:
    @torch.compile(fullgraph=True, mode="reduce-overhead")
    def compiled(x: torch.Tensor) -> torch.Tensor:
        total = x.new_empty(())
        kernels.sum(x + 1, total)
        return total * 2

    for value in range(5):
        assert compiled(torch.full((5000,), float(value), device="cuda")) == 10_000 * (value + 1)


def test_attention_agrees_with_pytorch() -> None:
    q, k, v = torch.randn(2, 300, 3, 4, 64, device="cuda").bfloat16().permute(2, 0, 3, 1, 4)
    out = torch.full_like(q, torch.nan)
    kernels.attention(q, k, v, True, out)
    exact = [it.double() for it in (q, k, v)]
    expected = torch.nn.functional.scaled_dot_product_attention(*exact, is_causal=True)
    torch.testing.assert_close(out.double(), expected, rtol=0.02, atol=0.02)


def test_the_first_call_may_be_captured_and_a_last_panic_is_printed() -> None:
    done = in_a_new_process("""
import fixtures, torch

table, out = torch.arange(8.0, device="cuda").view(2, 4)
indices, graph = torch.tensor([3, 2, 1, 0], device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    fixtures.look_up(table, indices, out)
graph.replay()
assert out.tolist() == [3, 2, 1, 0]
indices[0] = 99
graph.replay()
""")
    assert "the len is 4 but the index is 99" in done.stderr


def test_a_replays_panic_is_raised_by_the_next_call() -> None:
    table, out, other = torch.ones(3, 4, device="cuda")
    indices, graph = torch.full((4,), 4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fixtures.look_up(table, indices, out)
    for _ in range(2):
        graph.replay()
        torch.cuda.synchronize()
        with pytest.raises(fixtures.KernelPanic, match="look_up"):
            fixtures.softsign(1, table, other)
        assert other.tolist() == [1] * 4
        fixtures.synchronize()


@pytest.mark.parametrize("is_replayed", [False, True])
def test_a_panic_that_another_thread_raised_is_raised_here_too(is_replayed: bool) -> None:
    table, out, other = torch.ones(3, 4, device="cuda")
    indices, graph = torch.full((4,), 4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fixtures.look_up(table, indices, out)
    fixtures.synchronize()
    if is_replayed:
        graph.replay()
    else:
        fixtures.look_up(table, indices, out)
    torch.cuda.synchronize()
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(fixtures.softsign, 1, table, other).exception()
        assert isinstance(error, fixtures.KernelPanic)
        pool.submit(fixtures.synchronize).result()
    with pytest.raises(fixtures.KernelPanic, match="look_up"):
        fixtures.synchronize()
    fixtures.synchronize()


def test_launches_that_share_a_static_take_turns_and_are_not_captured() -> None:
    counts = [torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(4)]
    streams = [torch.cuda.Stream() for _ in counts]
    torch.cuda.synchronize()
    for count, stream in zip(counts, streams, strict=True):
        with torch.cuda.stream(stream):
            fixtures.slow_count(SLOW, count.view(torch.uint32))
    fixtures.synchronize()
    assert [it.item() for it in counts] == [1, 2, 3, 4]
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        counts[0].zero_()
        with pytest.raises(RuntimeError, match="mutable static"):
            fixtures.slow_count(1, counts[0].view(torch.uint32))


def test_a_refused_algorithm_does_not_count_as_a_change() -> None:
    x, first = torch.ones(3, device="cuda"), torch.zeros(3, device="cuda")
    version = first._version
    with pytest.raises(ValueError, match="`second`"):
        fixtures.copy_twice(x, first, torch.zeros(4, device="cuda"))
    assert first.tolist() == [0] * 3 and first._version == version


def test_a_thread_that_only_replays_is_told_of_a_panic_that_another_raised() -> None:
    table, out = torch.ones(2, 4, device="cuda")
    indices, graph = torch.full((4,), 4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fixtures.look_up(table, indices, out)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(graph.replay).result()
        with pytest.raises(fixtures.KernelPanic):
            fixtures.synchronize()
        assert isinstance(pool.submit(fixtures.synchronize).exception(), fixtures.KernelPanic)
        pool.submit(fixtures.synchronize).result()
    with ThreadPoolExecutor(1) as later:
        later.submit(fixtures.synchronize).result()


@pytest.mark.parametrize("has_own_pool", [False, True])
def test_anothers_capture_of_pytorchs_tensors_takes_none_of_its_memory(has_own_pool: bool) -> None:
    pool = torch.cuda.MemPool()
    cupy = pytest.importorskip("cupy")
    x, y = torch.ones(2, 1, 1 << 16, device="cuda")
    torch.cuda.synchronize()
    with (
        cupy.cuda.Stream(non_blocking=True) as stream,
        torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)),
        torch.cuda.use_mem_pool(pool) if has_own_pool else nullcontext(),
    ):
        stream.begin_capture()
        fixtures.softsign_twice(1, x, y)
        graph = stream.end_capture()
        # One of these would get the scratch, had PyTorch given it.
        later = [torch.full_like(x, 7) for _ in range(8)]
        graph.launch(stream)
        torch.testing.assert_close(y, x / 3**0.5)
        assert all((it == 7).all() for it in later)


def test_a_capture_works_with_another_of_pytorchs_allocators() -> None:
    in_a_new_process("""
import os

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
import fixtures, torch

x, y = torch.ones(2, 1, 1 << 16, device="cuda")
assert torch.cuda.get_allocator_backend() == "cudaMallocAsync"
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    fixtures.softsign_twice(1, x, y)
graph.replay()
torch.testing.assert_close(y, x / 3**0.5)
""")


def test_a_storage_that_is_resized_while_scratch_is_allocated_fails_the_call() -> None:
    x, y = (torch.ones(1, 1 << 24, device="cuda") for _ in range(2))

    def finaliser(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_name == "allocate":
            y.untyped_storage().resize_(0)

    sys.setprofile(finaliser)
    try:
        with pytest.raises(RuntimeError, match="resized during the call"):
            fixtures.softsign_twice(1, x, y)
    finally:
        sys.setprofile(None)


def test_large_scratch_comes_from_pytorch_and_goes_back() -> None:
    x, y = torch.ones(2, 1, 1 << 24, device="cuda")
    before = torch.cuda.memory_stats()
    fixtures.softsign_twice(1, x, y)
    after = torch.cuda.memory_stats()
    given, held = (
        after[f"allocated_bytes.all.{it}"] - before[f"allocated_bytes.all.{it}"]
        for it in ("allocated", "current")
    )
    # Other tests' garbage may be collected meanwhile.
    assert given == x.nbytes and held <= 0
    torch.testing.assert_close(y, x / 3**0.5)


def test_a_thread_with_no_context_is_left_with_none() -> None:
    def current_after_calls() -> int | None:
        driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert driver.cuCtxSetCurrent(None) == 0
        kernels.sum(x, total)
        kernels.synchronize()
        assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    x, total = torch.ones(5000, device="cuda"), torch.zeros(1, device="cuda")
    with ThreadPoolExecutor(1) as pool:
        current = pool.submit(current_after_calls).result()
    assert total.item() == 5000
    assert current is None


@pytest.mark.parametrize("own_streams", [False, True])
def test_two_threads_get_their_own_totals(own_streams: bool) -> None:
    def work(value: int) -> list[float]:
        with torch.cuda.stream(torch.cuda.Stream() if own_streams else None):
            x, totals = (
                torch.full((1 << 20,), float(value), device="cuda"),
                torch.zeros(3000, device="cuda"),
            )
            for total in totals:
                kernels.sum(x, total)
            return totals.tolist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [1, 2])) == [[1 << 20] * 3000, [2 << 20] * 3000]


def test_a_million_calls_leave_memory_flat() -> None:
    cupy = pytest.importorskip("cupy")
    x, out = torch.zeros(2, 64, device="cuda")
    indices, total, theirs = x.long(), x.new_zeros(1), cupy.zeros(64, "f4")

    rows = x[None], out[None]

    def memory_after(calls: int) -> tuple[int, int]:
        for _ in range(calls // 5):
            kernels.vector_add(x, x, out)
            kernels.sum(x, total)
            kernels.increment(theirs, 1)
            fixtures.look_up(x, indices, out)
            fixtures.softsign_twice(1, *rows)
        fixtures.synchronize()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE"), -torch.cuda.mem_get_info()[0]

    before, after = memory_after(50_000), memory_after(1_000_000)
    assert after[0] - before[0] < 2 << 20 and after[1] <= before[1]
    assert theirs[0] == 210_000
