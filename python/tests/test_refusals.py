"""What Rust's types and borrows would have refused."""

from collections.abc import Callable
from decimal import Decimal

import fixtures
import numpy as np
import pytest
import warpsmith_kernels as kernels
from conftest import Array, Library

# Each is given a library, and an output of 4 by 6 floats.
Call = Callable[[Library, Array], None]


def add(a: Callable[[Library, Array], Array]) -> Call:
    return lambda lib, out: kernels.vector_add(a(lib, out), lib.full((4, 6), 1), out)


def combine(*rest: object, operation: object = "Add", is_negated: object = False) -> Call:
    return lambda lib, _: fixtures.combine(
        operation, is_negated, lib.full(2, 1, "int32"), lib.full(2, 1, "int32"), *rest
    )


WRONG: list[tuple[type[Exception], str, Call]] = [
    (
        TypeError,
        "`a` must have dtype float32, not float64",
        add(lambda lib, _: lib.full((4, 6), 1, "float64")),
    ),
    (TypeError, "`a` must be a tensor that has DLPack, not list", add(lambda *_: [1.0])),
    (TypeError, "`a` cannot be None", add(lambda *_: None)),
    (
        ValueError,
        r"`b` has shape \[4, 6\], but `a` has shape \[24\]",
        add(lambda lib, _: lib.full(24, 1)),
    ),
    (ValueError, "`a` has 7 axes", add(lambda lib, _: lib.full((1,) * 7, 1))),
    (ValueError, "`sum` is written, and overlaps `a`", add(lambda _, out: out)),
    (
        ValueError,
        "`sum` is written, and overlaps `b`",
        lambda lib, out: kernels.vector_add(lib.full((4, 3), 1), out[:, :3], out[:, 2:5]),
    ),
    (
        ValueError,
        "`sums` is written, and overlaps `x`",
        lambda _, out: kernels.scan(out[0], out[0]),
    ),
    (
        TypeError,
        "`x` must have dtype float32 or float64, not int32",
        lambda lib, out: fixtures.softsign(1, lib.full((4, 6), 1, "int32"), out),
    ),
    (
        TypeError,
        "`y` must have dtype float64, not float32",
        lambda lib, out: fixtures.softsign(1, lib.full((4, 6), 1, "float64"), out),
    ),
    (TypeError, "`offset` must be float", lambda lib, out: kernels.increment(out, lib.full(1, 1))),
    (TypeError, "`offset` must be float, not complex", lambda _, out: kernels.increment(out, 1j)),
    (
        TypeError,
        "missing 1 required positional argument: 'offset'",
        lambda _, out: kernels.increment(out),
    ),
    (
        TypeError,
        "`offset` must be float, not complex64",
        lambda _, out: kernels.increment(out, np.complex64(1 + 2j)),
    ),
    (ValueError, "300, which does not fit float32", lambda _, out: kernels.increment(out, 1e300)),
    (
        ValueError,
        "39, which does not fit bfloat16",
        lambda _, out: fixtures.pass_(1e39, 0, 6, out[0]),
    ),
    (
        ValueError,
        "400, which does not fit",
        lambda _, out: kernels.increment(out, Decimal("1e400")),
    ),
    (
        ValueError,
        r"argument `x` has shape \[6, 4\] and `y` has shape \[4, 6\]",
        lambda lib, out: fixtures.softsign_twice(1, lib.full((6, 4), 1), out),
    ),
    (
        ValueError,
        "`x` must have 2 axes of `f32`",
        lambda lib, out: fixtures.softsign_twice(1, lib.full(24, 1), out),
    ),
    (
        ValueError,
        r"`x` has shape \[2, 12\] and `y` has shape \[4, 6\]",
        lambda lib, out: fixtures.through_scratch(24, lib.full((2, 12), 1), out),
    ),
    (
        ValueError,
        r"`x` has shape \[24\] and `y` has shape \[4, 6\]",
        lambda lib, out: fixtures.through_scratch(24, lib.full(24, 1), out),
    ),
    (
        ValueError,
        r"argument `x` has shape \[4, 6\]$",
        lambda lib, out: fixtures.through_scratch(23, lib.full((4, 6), 1), out),
    ),
    (
        ValueError,
        r"argument `x` has shape \[4, 6\] and `second` has shape \[24\]",
        lambda lib, out: fixtures.copy_twice(lib.full((4, 6), 1), out, lib.full(24, 1)),
    ),
    (
        ValueError,
        r"`x` has shape \[5, 5\] and `y` has shape \[4, 6\]",
        lambda lib, out: fixtures.reshape(lib.full((5, 5), 1), out),
    ),
    (ValueError, "`grid` is -1", lambda _, out: kernels.increment(out, 1, grid=-1)),
    (ValueError, "block's x extent is 2000", lambda _, out: kernels.increment(out, 1, block=2000)),
    (ValueError, "`total` is a total", lambda lib, out: kernels.sum(lib.full(3, 1), out)),
    (
        ValueError,
        "`sums` must be contiguous",
        lambda lib, out: kernels.scan(lib.full(4, 1), out[:, 0]),
    ),
    (
        ValueError,
        "`x` must have at least 2 axes",
        lambda lib, out: kernels.softmax(lib.full(24, 1), out),
    ),
    (
        ValueError,
        "`weight` is for 5",
        lambda lib, out: kernels.rms_norm(lib.full((4, 6), 1), lib.full(5, 1), 0, out),
    ),
    (
        ValueError,
        "`x` must have 2 axes",
        lambda lib, out: kernels.transpose(lib.full((2, 3, 4), 1), out),
    ),
    (
        ValueError,
        r"requires `out.rows\(\) == x.cols\(\)`",
        lambda lib, out: kernels.transpose(lib.full((4, 6), 1), out),
    ),
    (
        ValueError,
        "`points` must have a last axis of 3",
        lambda _, out: fixtures.shift(out, (1, 2, 3)),
    ),
    (
        ValueError,
        "`points` must have strides that are whole",
        lambda _, out: fixtures.shift(out[:, ::2], (1, 2, 3)),
    ),
    (
        ValueError,
        "`by` must have 3 numbers, not 2",
        lambda _, out: fixtures.shift(out[:, :3], (1, 2)),
    ),
    (
        ValueError,
        "`first` must be the 8 bytes",
        lambda lib, out: fixtures.weigh(b"1", lib.full((6, 8), 0, "uint8"), out[0]),
    ),
    (ValueError, "`operation` must be one of", combine(operation="Divide")),
    (TypeError, "`is_negated` must be bool, not int", combine(is_negated=1)),
    (ValueError, "`other_factor` is 128, which does not fit int8", combine(None, 128)),
    (TypeError, "`other_factor` must be int, not float", combine(None, 1.0)),
    (TypeError, "`other_values` cannot be None", combine(None, 1)),
]


@pytest.mark.parametrize(("kind", "message", "call"), WRONG, ids=[it[1] for it in WRONG])
def test_it_names_the_argument_and_writes_nothing(
    library: Library, kind: type[Exception], message: str, call: Call
) -> None:
    out = library.full((4, 6), 7)
    with pytest.raises(kind, match=message):
        call(library, out)
    assert (library.numpy(out) == 7).all()


def test_scratch_keeps_the_shape_of_the_matrix_that_was_written(library: Library) -> None:
    x, wrong = library.full((2, 3), 1, "complex64"), library.full((3, 2), 7, "complex64")
    fixtures.spread_and_copy(x, library.full((2, 3), 7, "complex64"))
    with pytest.raises(ValueError, match=r"`x` has shape \[2, 3\] and `y` has shape \[3, 2\]"):
        fixtures.spread_and_copy(x, wrong)
    assert (library.numpy(wrong) == 7).all()


def test_numpys_own_awkward_arrays() -> None:
    x = np.zeros(9, np.float32)
    frozen = x[:]
    frozen.flags.writeable = False
    for message, data in [
        ("is written, and is read-only", frozen),
        (
            "is written, and its own elements may overlap",
            np.lib.stride_tricks.as_strided(x, (3, 3), (4, 4)),
        ),
        ("has a negative stride", x[::-1]),
        ("must be aligned to 4 bytes", x.view("u1")[1:-3].view("f4")),
    ]:
        with pytest.raises(ValueError, match=f"`data` {message}"):
            kernels.increment(data, 1)
    with pytest.raises(TypeError, match="`data` cannot be shared through DLPack"):
        kernels.increment(x.view(">f4"), 1)
    with pytest.raises(TypeError, match=r"`data` .* its mask"):
        kernels.increment(np.ma.array(x, mask=x == 0), 1)
    assert not x.any()


def test_a_narrow_floats_bytes_must_be_in_order() -> None:
    a = np.ones((2, 2), pytest.importorskip("ml_dtypes").bfloat16)
    with pytest.raises(TypeError, match=r"`a` .* the machine's order"):
        kernels.matmul(a.view(a.dtype.newbyteorder()), a, a.copy())


def test_an_infinity_and_the_greatest_float_are_taken() -> None:
    for value in (-np.inf, np.float32(np.inf), float(np.finfo("f4").max)):
        x = np.zeros(1, "f4")
        kernels.increment(x, value)
        assert x == value
