"""The Python in a warpsmith package: plain functions, operators, and each library's ways.

The extension module holds this text, and runs it as the package's `_support`. It imports no array
library, so that a program pays only for those that it uses.
"""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

PACKAGE = __name__.rpartition(".")[0]
NAMESPACE = PACKAGE.replace(".", "_")
NO_ORDERING = -1
LEGACY_STREAM = 1
# NumPy has these through ml_dtypes, and does not export them.
NARROW_FLOATS = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
# Their tensors may be written unless they say otherwise. Another's may be in read-only memory.
MUTABLE_LIBRARIES = ("cupy", "numpy", "torch")

Launcher = Callable[..., None]

# The schema and the launcher of each operator, by its name, until it is registered.
unregistered: dict[str, tuple[str, Launcher]] = {}
# Operators last as long as their library object does.
operator_libraries: list[object] = []
registering = threading.Lock()
# The globals of each function.
scopes: list[dict[str, Any]] = []
# The id of each thread's last capture, and whether PyTorch gives that a pool of its own.
captures = threading.local()


def wrap(
    launcher: Launcher,
    name: str,
    doc: str,
    text: tuple[str, list[str], list[str]],
    schema: str | None,
) -> Callable[..., None]:
    """Makes the package's function. Only identifiers are written into its source."""
    declaration, names, options = text
    arguments = "".join(f"{argument}, " for argument in names + options)
    lines = ["from __future__ import annotations", f"def {name}({declaration}) -> None:"]
    if schema is not None:
        unregistered[name] = schema, launcher
    lines += ["    if __in_dynamo() or __in_jit() or __dispatch_modes() or __in_function_mode():"]
    lines += [f"        if __is_traced({schema is not None}): return __trace(({arguments}))"]
    lines += [f"    __launch({arguments})"]

    def trace(given: tuple[Any, ...]) -> None:
        """Shows a call to whatever is following PyTorch's operators."""
        import torch

        if schema is not None and torch.compiler.is_compiling():
            call_operator(name, names, given)
        elif not any(isinstance(it, torch.Tensor) for it in given):
            launcher(*given)
        elif schema is None:
            raise RuntimeError(
                f"{name}() has no operator, so a trace or a dispatch mode would miss its work"
            )
        else:
            # PyTorch would take NumPy's complex number as a float.
            scalar = getattr(sys.modules.get("numpy"), "generic", ())
            given = tuple(it.item() if isinstance(it, scalar) else it for it in given)
            call_operator(name, names, given)

    scope: dict[str, Any] = {"__is_traced": is_traced, "__trace": trace, "__launch": launcher}
    scope["__in_dynamo"] = look_for_torch
    scopes.append(scope)
    exec(compile("\n".join(lines), f"{PACKAGE}/{name}", "exec"), scope)
    function: Callable[..., None] = scope[name]
    function.__doc__, function.__module__ = doc or None, PACKAGE
    return function


def finish(synchronize: Callable[[], None]) -> None:
    """Ends the package's import."""
    # Python prints what this raises, so the last call's panic is not lost.
    atexit.register(synchronize)
    if sys.modules.get("torch") is not None:
        register_operators()
    look_for_torch()


def look_for_torch() -> bool:
    """Sends each call to `is_traced`, until it can give the functions PyTorch's quicker signs."""
    torch = sys.modules.get("torch")
    if torch is not None and not torch.compiler.is_compiling():
        for scope in scopes:
            scope.update(
                __in_dynamo=torch.compiler.is_dynamo_compiling,
                __in_jit=torch._C._is_tracing,
                __dispatch_modes=torch._C._len_torch_dispatch_stack,
                __in_function_mode=torch._C._is_torch_function_mode_enabled,
            )
    return True


def is_traced(has_operator: bool) -> bool:
    """Whether the compiler, `torch.jit.trace`, `make_fx` or a dispatch mode follows this call."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    if torch.compiler.is_compiling():
        if has_operator:
            return True
        # It breaks its graph at a launcher, and so misses nothing.
        if torch.compiler.is_dynamo_compiling():
            return False
    core = torch._C
    if core._is_tracing() or core._len_torch_dispatch_stack():
        return True
    # A trace before dispatch has its own stack of modes. It has a function mode too, which is
    # quicker to ask for.
    return bool(
        core._is_torch_function_mode_enabled()
        and core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch)
    )


def call_operator(name: str, names: list[str], given: tuple[Any, ...]) -> None:
    """Calls a function's operator, which is what a tracer puts in its graph."""
    import torch

    register_operators()
    # By the time that the launcher could refuse this, the compiler has dropped the gradient.
    for argument, value in zip(names, given[: len(names)], strict=True):
        if isinstance(value, torch.Tensor) and value.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name}(): argument `{argument}` requires grad, which a kernel would lose: "
                "call it in a `torch.autograd.Function`, or under `torch.no_grad()`"
            )
    options = [[it] if isinstance(it, int | torch.SymInt) else it for it in given[len(names) :]]
    getattr(getattr(torch.ops, NAMESPACE), name)(*given[: len(names)], *options)


def operate(launcher: Launcher, *arguments: Any) -> None:  # noqa: ANN401
    """An operator's work. Inductor drops a `clone`, so that an output may be an input too."""
    given = list(arguments)
    while True:
        try:
            return launcher(*given)
        except ValueError as error:
            position = getattr(error, "_overlapped_input", None)
            if position is None:
                raise
        contiguous = sys.modules["torch"].contiguous_format
        given[position] = given[position].clone(memory_format=contiguous)


def register_operators() -> None:
    """Makes the functions operators in `torch.ops`, unless they are."""
    import torch

    with registering:
        if unregistered:
            library = torch.library.Library(NAMESPACE, "FRAGMENT")
            operator_libraries.append(library)
            for name, (schema, launcher) in unregistered.items():
                library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
                library.impl(name, partial(operate, launcher), "CompositeExplicitAutograd")
                library.impl(name, lambda *_: None, "Meta")
            unregistered.clear()


# This is `torch.compiler.assume_constant_result`, without importing PyTorch: the compiler runs the
# function as it traces, and leaves it out of the graph.
register_operators._dynamo_marked_constant = True  # type: ignore[attr-defined]


def export(tensor: Any) -> tuple[object, int | None, str | None, bool]:  # noqa: ANN401
    """Shares a tensor that no exchange table describes.

    Returns its capsule, its library's current stream if that can be known, the name of any dtype
    that the capsule has as integers, and whether it may be written if the capsule does not say.
    """
    kinds = type(tensor).__mro__
    libraries = {kind.__module__.partition(".")[0] for kind in kinds}
    exporter = next((kind.__module__ for kind in kinds if "__dlpack__" in vars(kind)), "")
    stream, narrow_float = None, None
    if "torch" in libraries:
        tensor = tensor.detach()
        if tensor.is_cuda:
            stream = sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream
    elif "cupy" in libraries:
        stream = sys.modules["cupy"].cuda.get_current_stream(tensor.device.id).ptr
    elif "numpy" in libraries:
        masked = sys.modules.get("numpy.ma")
        if masked is not None and isinstance(tensor, masked.MaskedArray):
            raise BufferError("a kernel would ignore its mask")
        if not tensor.dtype.isnative:
            raise BufferError("its bytes are not in the machine's order")
        if tensor.dtype.name in NARROW_FLOATS:
            tensor, narrow_float = tensor.view(f"u{tensor.itemsize}"), tensor.dtype.name
    # Given no stream, a library makes its tensor ready in the legacy one, which the launch takes.
    order = None if stream is None else NO_ORDERING
    try:
        capsule = tensor.__dlpack__(stream=order, max_version=(1, 0))
    except TypeError:
        capsule = tensor.__dlpack__(stream=order)
    return capsule, stream, narrow_float, exporter.partition(".")[0] in MUTABLE_LIBRARIES


def allocate(size: int, gpu: int, stream: int) -> object:
    """A storage of PyTorch's for work in its current stream, if it can give one."""
    torch = sys.modules["torch"]
    capture = None if stream == LEGACY_STREAM else capture_id(stream)
    try:
        if capture is not None and getattr(captures, "id", None) != capture:
            captures.has_pool, captures.id = capture_has_pool(gpu), capture
        if capture is None or captures.has_pool:
            return torch.UntypedStorage(size, device=torch.device("cuda", gpu))
    except torch.cuda.OutOfMemoryError:
        pass
    return None


def capture_has_pool(gpu: int) -> bool:
    """Whether PyTorch keeps what the capturing stream allocates for as long as the graph lasts.

    Only its own graphs do. Their pools serve no other stream, where a user's `MemPool` serves all.
    """
    torch = sys.modules["torch"]
    if torch.cuda.get_allocator_backend() != "native":
        return False
    streams = torch.cuda.current_stream(gpu), torch.cuda.default_stream(gpu)
    probes = [torch.cuda.caching_allocator_alloc(1, gpu, stream) for stream in streams]
    pools = {
        it["segment_pool_id"]
        for it in torch.cuda.memory_snapshot()
        if any(0 <= probe - it["address"] < it["total_size"] for probe in probes)
    }
    for probe in probes:
        torch.cuda.caching_allocator_delete(probe)
    return len(pools) == 2


@cache
def capture_query() -> Callable[..., int]:
    import ctypes

    return ctypes.CDLL("libcuda.so.1").cuStreamGetCaptureInfo_v2


def capture_id(stream: int) -> int | None:
    """The id of a stream's capture, if one is under way."""
    import ctypes

    status, capture = ctypes.c_int(), ctypes.c_uint64()
    outputs = ctypes.byref(status), ctypes.byref(capture), None, None, None
    if code := capture_query()(ctypes.c_void_p(stream), *outputs):
        raise RuntimeError(f"cuStreamGetCaptureInfo failed with error {code}")
    return capture.value if status.value else None
