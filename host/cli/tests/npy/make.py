"""Saves the tests' .npy files with NumPy. Run it in this folder."""

import warnings
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray


def save(name: str, array: NDArray[Any], version: tuple[int, int] = (1, 0)) -> None:
    """Saves the array in this version of the format."""
    with Path(f"{name}.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)


def main() -> None:
    """Every array that the tests accept counts up from 1, in C order."""
    warnings.simplefilter("ignore")
    six = np.arange(1, 7)
    for code in ["i2", "i4", "i8", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]:
        save(f"{code}-little", six.astype(f"<{code}"))
        save(f"{code}-big", six.astype(f">{code}"))
    for code in ["b1", "i1", "u1", "S2"]:
        save(code, six.astype(code))
    save("U1-big", six.astype(">U1"))
    save("date-big", six.astype(">M8[s]"))
    save("V2", six.astype("<u2").view("V2"))
    save("float8-e4m3", six.astype(ml_dtypes.float8_e4m3fn))
    save("float8-e5m2", six.astype(ml_dtypes.float8_e5m2))

    floats = six.astype("<f4")
    save("version-2", floats, (2, 0))
    save("version-3", floats, (3, 0))
    save("matrix", floats.reshape(2, 3))
    save("fortran", np.asfortranarray(floats.reshape(2, 3)))
    cube = np.arange(1, 25).astype(">f4").reshape(2, 1, 3, 4)
    save("fortran-3d-big", np.asfortranarray(cube))
    save("scalar", np.array(1, "<f4"))
    save("empty", np.zeros(0, "<f4"))
    save("empty-matrix", np.zeros((3, 0), "<f4"))

    save("long-double", six.astype(np.longdouble))
    save("objects", six.astype(object))
    save("fields", np.zeros(2, [("π", "<f4"), ("n", "<i4")]), (3, 0))


if __name__ == "__main__":
    main()
