"""The package as Python sees it, and the emulator behind NumPy's arrays."""

import ast
import inspect
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import fixtures
import numpy as np
import pytest
import warpsmith_kernels as kernels
from conftest import in_a_new_process, normal
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("package", [kernels, fixtures])
def test_the_stub_has_each_function_with_its_parameters_and_text(package: ModuleType) -> None:
    stub = ast.parse(Path(inspect.getfile(package)).with_name("_kernels.pyi").read_text())
    declared = {it.name: it for it in stub.body if isinstance(it, ast.FunctionDef)}
    assert {*declared, "KernelPanic", "TuningReport"} == set(package._kernels.__all__)
    for name, node in declared.items():
        function, args = getattr(package, name), node.args
        listed = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
        names = filter(None, listed)
        assert list(inspect.signature(function).parameters) == [it.arg for it in names]
        assert inspect.getdoc(function) == ast.get_docstring(node)


def test_a_function_has_its_kernels_doc_comment_and_types() -> None:
    assert fixtures.pass_.__doc__ == 'Says "yes" \\n and """ no: \\\n\'); import os # é'
    assert list(inspect.get_annotations(fixtures.combine).items())[:6] == [
        ("operation", "Literal['Add', 'Multiply']"),
        ("is_negated", "bool"),
        ("x", "Tensor"),
        ("out", "Tensor"),
        ("other_values", "Tensor | None"),
        ("other_factor", "int | None"),
    ]


def test_it_imports_no_library_and_links_to_none() -> None:
    in_a_new_process("import sys, fixtures; assert not {'numpy', 'torch'} & {*sys.modules}")
    extension = inspect.getfile(kernels._kernels)
    assert extension.endswith(".abi3.so")
    linked = subprocess.run(["ldd", extension], capture_output=True, text=True, check=True).stdout
    names = [line.split()[0] for line in linked.splitlines()]
    assert not [it for it in names if it.startswith(("libcu", "libtorch", "libc10", "libpython"))]


def test_the_emulator_finds_a_race_and_then_goes_on() -> None:
    out = np.full(1, 77, np.uint32)
    with pytest.raises(ValueError, match="pass `grid=`"):
        fixtures.race(out)
    with pytest.raises(RuntimeError, match=r"(?s)race.*troubles\.rs:14"):
        fixtures.race(out, grid=2, block=32)
    assert out == 77
    fixtures.race(out, grid=1, block=1)
    assert out == 0


def test_bfloat16_runs_on_the_emulated_tensor_cores() -> None:
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    a, b = np.round(normal(5, 24)), np.round(normal(9, 24, seed=1))
    c = np.full((5, 9), np.nan, bfloat16)
    kernels.matmul(a.astype(bfloat16), b.astype(bfloat16).T, c)
    assert_array_equal(c.astype("f4"), a @ b.T)


def test_a_read_only_input_may_repeat_its_elements() -> None:
    x, out = normal(3, 4), np.zeros((3, 4), np.float32)
    kernels.vector_add(x, np.broadcast_to(x[0], (3, 4)), out)
    assert_array_equal(out, x + x[0])


def test_a_legacy_capsule_is_only_read_and_each_capsule_is_released() -> None:
    class Legacy:
        def __dlpack__(self, stream: None = None) -> object:
            return x.__dlpack__(stream=stream)

    x = np.zeros(3, np.float32)
    references = sys.getrefcount(x)
    with pytest.raises(ValueError, match="`data` is written, and is read-only"):
        kernels.increment(Legacy(), 2)
    kernels.increment(x, 2)
    out = np.zeros_like(x)
    kernels.vector_add(Legacy(), Legacy(), out)
    assert_array_equal(out, [4, 4, 4])
    kernels.increment(x, 3)
    with pytest.raises(ValueError):
        kernels.vector_add(x, x, x)
    assert sys.getrefcount(x) == references
    assert_array_equal(x, [5, 5, 5])


def test_other_threads_run_during_a_call() -> None:
    x, out, begun, seen = normal(1), normal(1), threading.Event(), []
    other = threading.Thread(target=lambda: (begun.wait(), seen.append(True)))
    interval = sys.getswitchinterval()
    other.start()
    # Now only a thread that gives the GIL up lets the other one run.
    sys.setswitchinterval(1000)
    try:
        begun.set()
        fixtures.slow_increment(1_000_000, x, out)
        assert seen
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_panic_on_the_emulator_is_its_own_calls_alone() -> None:
    x, out = normal(1), normal(1)
    fixtures.look_up(x, np.array([0]), out)
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(fixtures.look_up, x, np.array([1]), out).exception()
    assert isinstance(error, fixtures.KernelPanic)
    fixtures.look_up(x, np.array([0]), out)


def test_threads_share_the_emulators_statics() -> None:
    counts = np.zeros((8, 1), np.uint32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fixtures.slow_count, [100_000] * 8, counts))
    assert sorted(counts.flat) == list(range(1, 9))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_process_has_its_own_emulator() -> None:
    in_a_new_process("""
import os, signal, numpy, warpsmith_kernels
x = numpy.zeros(1, "f4")
warpsmith_kernels.increment(x, 1)
if os.fork() == 0:
    signal.alarm(60)
    warpsmith_kernels.increment(x, 1)
    os._exit(int(x[0]))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 2
""")
