"""Passes DLPack tensors both ways between PyTorch and warpsmith, through libbridge.so beside it."""

import ctypes
import itertools
import time
from ctypes import POINTER, byref, c_bool, c_char_p, c_void_p, py_object
from pathlib import Path

import torch

# A capsule keeps only the address of its name. The second of each is its name once it is taken.
NAMES = {
    True: (b"dltensor", b"used_dltensor"),
    False: (b"dltensor_versioned", b"used_dltensor_versioned"),
}
SLOW_CYCLES = 100_000_000

python = ctypes.pythonapi
python.PyCapsule_New.argtypes = [c_void_p, c_char_p, c_void_p]
python.PyCapsule_New.restype = py_object
python.PyCapsule_GetPointer.argtypes = [py_object, c_char_p]
python.PyCapsule_GetPointer.restype = c_void_p
python.PyCapsule_SetName.argtypes = [py_object, c_char_p]

bridge = ctypes.CDLL(str(Path(__file__).resolve().with_name("libbridge.so")))
bridge.our_stream.restype = c_void_p
bridge.change.argtypes = [c_void_p, c_bool, c_void_p]
bridge.change.restype = c_char_p
bridge.copy.argtypes = [c_void_p, c_bool, c_void_p, POINTER(c_void_p)]
bridge.copy.restype = c_char_p


def give(tensor: torch.Tensor, is_legacy: bool) -> int:
    """The managed tensor, ready in our stream. Its deleter is then the caller's to call."""
    version = None if is_legacy else (1, 0)
    capsule = tensor.__dlpack__(stream=bridge.our_stream(), max_version=version)
    name, used = NAMES[is_legacy]
    pointer: int = python.PyCapsule_GetPointer(capsule, name)
    python.PyCapsule_SetName(capsule, used)
    return pointer


class Copy:
    """An array of warpsmith's, which it fills from a tensor."""

    def __init__(self, tensor: torch.Tensor, is_legacy: bool) -> None:
        self.tensor, self.is_legacy = tensor, is_legacy

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __dlpack__(self, *, stream: int | None = None, **_: object) -> object:
        result = c_void_p()
        tensor = give(self.tensor, self.is_legacy)
        error = bridge.copy(tensor, self.is_legacy, stream, byref(result))
        assert error is None, error
        return python.PyCapsule_New(result, NAMES[self.is_legacy][0], None)


def change(tensor: torch.Tensor, is_legacy: bool) -> bytes | None:
    stream = torch.cuda.current_stream().cuda_stream
    error: bytes | None = bridge.change(give(tensor, is_legacy), is_legacy, stream)
    return error


def check(is_legacy: bool, salt: int) -> None:
    values = torch.arange(25.0) + salt
    x = values.cuda()
    torch.cuda._sleep(SLOW_CYCLES)
    x += 1
    # A view that starts at the second element.
    error = change(x[1:].view(2, 3, 4), is_legacy)
    assert error is None, error
    assert x.tolist() == [salt + 1, *(4 * (values[1:] + 1) + 3).tolist()], x

    for dtype in [torch.float32, torch.float16, torch.bfloat16, torch.int64]:
        expected = values[1:].view(4, 6).to(dtype)
        copy = torch.from_dlpack(Copy(expected.cuda(), is_legacy))
        assert copy.dtype == dtype and torch.equal(copy.cpu(), expected), copy

    for tensor, reason in [(x.view(5, 5).T, b"not contiguous"), (x.double(), b"float64, not")]:
        error = change(tensor, is_legacy)
        assert error is not None and reason in error, error


def main() -> None:
    streams = [torch.cuda.default_stream(), torch.cuda.Stream()]
    # Only the second round can show lost ordering, since loading a kernel waits for all others.
    cases = itertools.product(range(2), streams, [False, True])
    for salt, (_, stream, is_legacy) in enumerate(cases):
        with torch.cuda.stream(stream):
            check(is_legacy, salt)

    # PyTorch has its memory back only once every deleter has been called.
    torch.cuda.synchronize()
    deadline = time.monotonic() + 10
    while torch.cuda.memory_allocated() > 0:
        assert time.monotonic() < deadline, "a tensor was not deleted"
        time.sleep(0.01)
    print(f"ok      DLPack with PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
