"""What the benchmarks call of include/tensmith/tensmith.h and Ceilings.cpp, through ctypes."""

import ctypes
import weakref
from collections.abc import Callable, Sequence, Sized
from ctypes import POINTER, byref, c_char, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from bench.engines import Call
from bench.models.inputs import Array
from bench.paths import BUILD

# Indexed by tensmith_type. NumPy has no bf16, so that one is two plain bytes.
TYPE_CODES = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8")
TYPES = [np.dtype(code) for code in TYPE_CODES]


class Tensor(ctypes.Structure):
    _fields_ = (("type", c_int), ("rank", c_size_t), ("dims", POINTER(c_int64)), ("data", c_void_p))


class Output(ctypes.Structure):
    _fields_ = (
        ("storage", c_void_p),
        ("storage_bytes", c_size_t),
        ("tensor", Tensor),
        ("allocation", c_void_p),
        ("on_device", c_int),
    )


class Function(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("input_count", c_size_t), ("output_count", c_size_t))


class LaunchEvent(ctypes.Structure):
    _fields_ = (
        ("kernel", c_size_t),
        ("kernel_name", c_char_p),
        ("label", c_char_p),
        ("tasks", c_int64),
        ("flops", c_int64),
        ("bytes", c_int64),
        ("start_ns", c_int64),
        ("end_ns", c_int64),
    )


class Ceilings(ctypes.Structure):
    _fields_ = (("gigaflops", ctypes.c_double), ("gigabytes", ctypes.c_double))


Profiler = ctypes.CFUNCTYPE(None, c_void_p, POINTER(LaunchEvent))


@cache
def library() -> ctypes.CDLL:
    api = ctypes.CDLL(str(BUILD / "bench/libtensmith_bench.so"))
    api.tensmith_status_message.restype = c_char_p
    api.tensmith_context_invoke.restype = c_void_p
    api.tensmith_bench_ceilings.restype = Ceilings
    return api


def measure_ceilings(threads: int, max_lanes: int) -> tuple[float, float]:
    """The most operations, and bytes from memory, in a second, as `--profile` finds them."""
    peaks: Ceilings = library().tensmith_bench_ceilings(c_size_t(threads), c_size_t(max_lanes))
    return 1e9 * peaks.gigaflops, 1e9 * peaks.gigabytes


def _raise(status: int) -> NoReturn:
    message = library().tensmith_status_message(c_void_p(status)).decode()
    library().tensmith_status_free(c_void_p(status))
    raise RuntimeError(message)


def _check(name: str, *args: Any) -> None:
    """Calls a function that returns a status."""
    function = getattr(library(), f"tensmith_{name}")
    function.restype = c_void_p
    if status := function(*args):
        _raise(status)


def _adopt(output: Output) -> Array:
    """Returns an array that owns the result in `output`, and makes it the next call's storage."""
    owned = Output.from_buffer_copy(output)
    shape, dtype = owned.tensor.dims[: owned.tensor.rank], TYPES[owned.tensor.type]
    size = int(np.prod(shape)) * dtype.itemsize
    memory = (c_char * size).from_address(owned.tensor.data or 0)
    weakref.finalize(memory, library().tensmith_output_release, byref(owned))
    output.storage, output.storage_bytes, output.allocation = owned.tensor.data, size, None
    return np.frombuffer(memory, dtype).reshape(shape)


class Context:
    """A module's function, ready to run on a device of its own."""

    def __init__(
        self,
        file: Path,
        device_name: str,
        threads: int,
        *,
        function: str | None = None,
        archives: Sequence[tuple[str, Path]] = (),
    ) -> None:
        """`archives` are files of parameters, each after its scope."""
        handles = {
            kind: c_void_p() for kind in ("context", "weights", "parameters", "device", "module")
        }
        weakref.finalize(self, self._free, handles)
        self._context, weights, parameters, device, module = handles.values()
        self._function = POINTER(Function)()
        _check("module_load_file", bytes(file), byref(module))
        _check(
            "module_find_function", module, function and function.encode(), byref(self._function)
        )
        _check("device_create", device_name.encode(), c_size_t(threads), byref(device))
        if not archives:
            _check("context_create", module, device, byref(self._context))
            return
        _check("parameters_create", byref(parameters))
        for scope, archive in archives:
            _check("parameters_add_file", parameters, scope.encode(), bytes(archive))
        _check("weights_create", module, device, parameters, byref(weights))
        _check("context_create_with_weights", weights, byref(self._context))

    @staticmethod
    def _free(handles: dict[str, c_void_p]) -> None:
        for kind, handle in handles.items():
            getattr(library(), f"tensmith_{kind}_free")(handle)

    def __call__(self, inputs: list[Array], into: Sequence[Array] = ()) -> Call:
        """Binds inputs. Results go `into` arrays, or reuse the first call's, as the peers' do."""
        tensors = (Tensor * len(inputs))()
        for tensor, value in zip(tensors, inputs, strict=True):
            assert value.flags.c_contiguous
            tensor.type, tensor.rank = TYPES.index(value.dtype), value.ndim
            tensor.dims, tensor.data = (c_int64 * value.ndim)(*value.shape), value.ctypes.data
        outputs = (Output * self._function.contents.output_count)()
        results = list(into)
        for output, result in zip(outputs, results, strict=False):
            output.storage, output.storage_bytes = result.ctypes.data, result.nbytes

        invoke = self._invoker(tensors, outputs)

        def call() -> list[Array]:
            if status := invoke():
                _raise(status)
            if not results:
                results.extend(map(_adopt, outputs))
            return results

        # The tensors point into the inputs, and the invocation into this context.
        vars(call)["owners"] = self, inputs
        return call

    def _invoker(self, inputs: Sized, outputs: Sized) -> Callable[[], int | None]:
        """With all that ctypes can prepare done, since a small model takes only microseconds."""
        arguments = inputs, c_size_t(len(inputs)), outputs, c_size_t(len(outputs))
        return partial(library().tensmith_context_invoke, self._context, self._function, *arguments)

    def on_device(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Call:
        """Binds PyTorch's tensors, which must be dense."""
        tensors, results = (Tensor * len(inputs))(), (Output * len(outputs))()
        for tensor, value in zip(tensors, inputs, strict=True):
            name = str(value.dtype).removeprefix("torch.").replace("bfloat16", "V2")
            tensor.type, tensor.rank = TYPES.index(np.dtype(name)), value.ndim
            tensor.dims, tensor.data = (c_int64 * value.ndim)(*value.shape), value.data_ptr()
        for result, value in zip(results, outputs, strict=True):
            result.storage, result.storage_bytes = value.data_ptr(), value.nbytes
        invoke = self._invoker(tensors, results)

        def call() -> list[Array]:
            if status := invoke():
                _raise(status)
            return []

        vars(call)["owners"] = self, inputs, outputs
        return call

    def launches(self, call: Call) -> list[LaunchEvent]:
        """The kernel launches of one call."""
        events: list[LaunchEvent] = []
        profiler = Profiler(lambda _, event: events.append(LaunchEvent.from_buffer_copy(event[0])))
        library().tensmith_context_set_profiler(self._context, profiler, None)
        try:
            call()
        finally:
            library().tensmith_context_set_profiler(self._context, None, None)
        return events
