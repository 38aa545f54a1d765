"""Each kind of parameter, on each library, against NumPy."""

import struct

import fixtures
import numpy as np
import pytest
import warpsmith_kernels as kernels
from conftest import Library, normal
from numpy.testing import assert_allclose, assert_array_equal


def test_strided_tensors_are_used_in_place(library: Library) -> None:
    a, b, whole = normal(40, 9), normal(9, 83, seed=1), library.full((9, 50), -1)
    kernels.vector_add(library.array(a).T, sum=whole[:, 3:43], b=library.array(b)[:, 3::2])
    expected = np.full((9, 50), -1, np.float32)
    expected[:, 3:43] = a.T + b[:, 3::2]
    assert_array_equal(library.numpy(whole), expected)


def test_blocks_of_one_tensor_may_interleave(library: Library) -> None:
    values = normal(7, 12)
    x = library.array(values)
    kernels.vector_add(x[:, :4], x[:, 8:], x[:, 4:8])
    values[:, 4:8] = values[:, :4] + values[:, 8:]
    assert_array_equal(library.numpy(x), values)


def test_a_tensor_may_be_empty_or_have_no_axes(library: Library) -> None:
    total = library.full((), 5)
    kernels.sum(library.full((0, 3), 1), total)
    assert library.numpy(total) == 0


def test_totals_scans_and_tallies(library: Library) -> None:
    values = np.random.default_rng(0).integers(0, 200, 30_000, np.uint8)
    x, total, sums = library.array(values.astype("f4")), library.full(1, 9), library.full(30_000, 9)
    counts = library.full(256, 9, "uint64")
    kernels.sum(x, total)
    kernels.scan(x, sums)
    kernels.histogram(library.array(values), counts)
    assert library.numpy(total) == values.sum()
    assert_array_equal(library.numpy(sums), values.cumsum())
    assert_array_equal(library.numpy(counts), np.bincount(values, minlength=256))


def test_all_axes_but_the_last_are_rows(library: Library) -> None:
    x, weight, out = normal(3, 5, 70), normal(70, seed=1), library.full((3, 4, 70), np.nan)
    kernels.rms_norm(library.array(x)[:, 1:], library.array(weight), 1e-3, out)
    rows = x[:, 1:].astype("f8")
    expected = rows / np.sqrt((rows * rows).mean(-1, keepdims=True) + 1e-3) * weight
    assert_allclose(library.numpy(out), expected, rtol=1e-5)


@pytest.mark.parametrize(("dtype", "error"), [("float32", 1e-6), ("float64", 1e-15)])
def test_the_dtypes_pick_the_instance(library: Library, dtype: str, error: float) -> None:
    x, y = normal(100).astype(dtype), library.full(100, np.nan, dtype)
    fixtures.softsign(0.1, library.array(x), y)
    assert_allclose(
        library.numpy(y), 0.1 * x.astype("f8") / np.hypot(1, x.astype("f8")), rtol=error
    )


def test_an_instance_has_its_own_name_too(library: Library) -> None:
    out = library.full(3, 0, "uint32")
    with pytest.raises(TypeError, match="`fill_one`, `fill_two`"):
        fixtures.fill(out)
    fixtures.fill_two(out)
    assert_array_equal(library.numpy(out), [2, 2, 2])


def test_enums_bools_and_optional_structs(library: Library) -> None:
    x, other, out = (library.array(np.array(it, "i4")) for it in ([1, 2], [3, 4], [0, 0]))
    fixtures.combine("Add", True, x, out)
    assert_array_equal(library.numpy(out), [-1, -2])
    fixtures.combine("Add", False, x, out, other, -128)
    assert_array_equal(library.numpy(out), [1 - 384, 2 - 512])
    fixtures.combine("Multiply", False, x, out, other_factor=2, other_values=other)
    assert_array_equal(library.numpy(out), [6, 16])


def test_an_array_element_is_a_last_axis(library: Library) -> None:
    values = normal(10, 3)
    points = library.array(values)
    fixtures.shift(points[::2], (1, 2.5, -3))
    values[::2] += np.array([1, 2.5, -3], "f4")
    assert_array_equal(library.numpy(points), values)


def test_complex_tensors_and_values(library: Library) -> None:
    a, b = np.array([[1 + 2j, 3j], [2 - 1j, 4]], "c8")
    total, out = library.full(1, 9, "complex64"), library.full(2, 9, "complex128")
    fixtures.inner_product(library.array(a), library.array(b), total)
    assert library.numpy(total) == np.vdot(b, a)
    fixtures.fill_complex(0.1 - 2j, out)
    assert_array_equal(library.numpy(out), [0.1 - 2j] * 2)


def test_other_plain_data_is_bytes(library: Library) -> None:
    pairs, out = np.array([(1, 0.5), (4, 3.0)], "u4,f4"), library.full(2, 0)
    fixtures.weigh(struct.pack("If", 10, 2), library.array(pairs.view("u1").reshape(2, 8)), out)
    assert_array_equal(library.numpy(out), [11, 84])


def test_ragged_rows_and_ranges_are_two_parameters(library: Library) -> None:
    offsets, out = library.array(np.array([0, 2, 2, 5], "u4")), library.full(3, 9)
    fixtures.row_sums(offsets, library.array(np.arange(1, 6, dtype="f4")), out)
    assert_array_equal(library.numpy(out), [3, 0, 12])
    fixtures.pass_(lambda_=0.5, in_start=4, in_end=7, grid=out, grid_=2, block=(32, 2))
    assert_array_equal(library.numpy(out), [2, 2.5, 3])


def test_an_algorithm_has_scratch(library: Library) -> None:
    x, y = normal(5, 7), library.full((7, 5), np.nan)
    fixtures.softsign_twice(2, library.array(x).T, y)
    once = 2 * x.T / np.hypot(1, x.T)
    assert_allclose(library.numpy(y), 2 * once / np.hypot(1, once), rtol=1e-6)


@pytest.mark.parametrize("shape", [(24,), (4, 6), (2, 3, 4), (0, 3)])
def test_flat_scratch_passes_any_shape_on(library: Library, shape: tuple[int, ...]) -> None:
    x, y = normal(*shape), library.full(shape, np.nan)
    fixtures.through_scratch(x.size, library.array(x), y)
    assert_allclose(library.numpy(y), x / np.sqrt(1 + 2 * x * x), rtol=1e-6)


def test_a_view_gives_scratch_another_shape(library: Library) -> None:
    x, y = normal(4, 6), library.full((3, 8), np.nan)
    fixtures.reshape(library.array(x).T, y)
    assert_array_equal(library.numpy(y), x.T.reshape(3, 8))


def test_a_panic_has_its_rust_line_and_is_raised_once(library: Library) -> None:
    table, out = library.array(np.array([10, 20], "f4")), library.full(2, 0)
    with pytest.raises(fixtures.KernelPanic, match="the len is 2 but the index is 5") as raised:
        fixtures.look_up(table, library.array(np.array([1, 5])), out)
        fixtures.synchronize()
    panic = raised.value
    assert (panic.kernel, panic.line) == ("look_up", 8)
    assert panic.file.endswith("src/troubles.rs") and f"{panic.file}:8:" in str(panic)
    fixtures.look_up(table, library.array(np.array([1, 0])), out)
    fixtures.synchronize()
    assert_array_equal(library.numpy(out), [20, 10])
