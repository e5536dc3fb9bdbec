"""A compiled model, ready to call."""

import mmap
import operator
import os
import stat
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tensmith import _native
from tensmith._errors import Error

if TYPE_CHECKING:
    import numpy as np

FilePath = str | os.PathLike[str]
Bytes = bytes | bytearray | memoryview
# Files of weights, alone or by scope.
Parameters = FilePath | Sequence[FilePath] | Mapping[str, FilePath]
Imports = Mapping[str, Callable[..., Any]]

# Models share a pool where they can, so that one's workers do not spin while another's work.
_devices: weakref.WeakValueDictionary[object, _native.Device] = weakref.WeakValueDictionary()


class TensorInfo(NamedTuple):
    """An input or an output. A size that is known only at the call is a string: "batch"."""

    name: str
    dtype: "np.dtype[Any]"
    shape: tuple[int | str, ...]


class Quantization(NamedTuple):
    """An element stands for (element - zero point) * scale.

    There is one of each for the whole tensor, or one for each index along `axis`.
    """

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True, kw_only=True)
class Limits:
    """For a module that is not trusted.

    `portable_only` refuses native code. `max_bytes` caps the memory of each call in progress, and
    `max_steps` its operations on elements.
    """

    portable_only: bool = True
    max_bytes: int | None = None
    max_steps: int | None = None

    def __post_init__(self) -> None:
        for name, limit in (("max_bytes", self.max_bytes), ("max_steps", self.max_steps)):
            if limit is not None and not 0 < operator.index(limit) < 2**63:
                raise ValueError(f"{name} must be positive and under 2**63, got {limit}")


def _quantizations(tensors: "list[_native._Port]") -> tuple[Quantization | None, ...]:
    return tuple(Quantization(*fields) if fields[0] else None for *_, fields in tensors)


def _describe(tensors: "list[_native._Port]") -> tuple[TensorInfo, ...]:
    # Imported late, so that the `tensmith` command does not wait for NumPy.
    from tensmith._arrays import dtype_named

    return tuple(TensorInfo(name, dtype_named(kind), shape) for name, kind, shape, _ in tensors)


def rank() -> int:
    """The number that `mpirun` gave this process, or 0."""
    return _native.rank()


def _for_this_rank(path: FilePath) -> Path:
    return Path(os.fspath(path).replace("{rank}", str(rank())))


def map_file(path: FilePath) -> bytes | mmap.mmap:
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        raise OSError(f"{os.fspath(path)}: not a regular file")
    with Path(path).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if status.st_size else b""


def _open_device(name: str | None, module: _native.Module, threads: int) -> _native.Device:
    if threads < 0:
        raise ValueError(f"threads must not be negative, got {threads}")
    # A forked worker may have other cores than its parent had.
    key = (name or module.needs, threads, os.getpid())
    return _devices.get(key) or _devices.setdefault(key, _native.Device(name or module, threads))


@dataclass(frozen=True)
class Image:
    """A verified module, and its bytes."""

    data: bytes | mmap.mmap
    module: _native.Module

    @staticmethod
    def of_file(path: FilePath) -> "Image":
        data = map_file(path)
        try:
            return Image(data, _native.Module(data))
        except Error as error:
            raise Error(f"{os.fspath(path)}: {error}") from None


def as_paths(paths: FilePath | Sequence[FilePath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _by_scope(parameters: Parameters) -> list[tuple[str, bytes]]:
    if isinstance(parameters, Mapping):
        files = [(scope, _for_this_rank(path)) for scope, path in parameters.items()]
    else:
        files = [("", _for_this_rank(path)) for path in as_paths(parameters)]
    # So that a missing file is the usual OSError.
    return [(scope, os.fsencode(path)) for scope, path in files if path.stat()]


class Program:
    """What the contexts of one model share."""

    def __init__(
        self,
        image: Image,
        device: str | None,
        threads: int,
        parameters: Parameters,
        imports: Imports | None,
        limits: Limits | None,
    ) -> None:
        self.image = image
        limits = limits or Limits(portable_only=False)
        if limits.portable_only:
            # The module must not choose a driver.
            device = device or "cpu"
        self.device = _open_device(device, image.module, threads)
        self.imports = dict(imports or {})
        for name, function in self.imports.items():
            if not callable(function):
                raise TypeError(f'import "{name}" is not callable')
        self.weights = _native.Weights(
            image.module,
            self.device,
            _by_scope(parameters),
            limits.portable_only,
            limits.max_bytes or 0,
            limits.max_steps or 0,
        )


class Context:
    """What the functions of one model share."""

    def __init__(self, program: Program, *, may_lack_ranks: bool = False) -> None:
        self.program = program
        self.session = _native.Session(program.weights, program.imports, may_lack_ranks)
        self._executors: dict[int, ThreadPoolExecutor] = {}

    def executor(self) -> ThreadPoolExecutor:
        """This process's: threads do not survive a fork. One thread keeps calls in order."""
        workers = 1 if self.session.is_stateful else len(os.sched_getaffinity(0))
        return self._executors.get(os.getpid()) or self._executors.setdefault(
            os.getpid(), ThreadPoolExecutor(workers, "tensmith")
        )


class Model(_native.Function):
    """A compiled model, from `compile` or `load`. Any number of threads may call it.

    Call it with arrays by position, by name or in one mapping. It returns one NumPy array, or a
    tuple of them. `out=` takes the arrays to write the results into.
    """

    __module__ = "tensmith"

    def __init__(self, context: Context, function: str = "") -> None:
        super().__init__(context.session, function)
        self._context = context
        self._function = function

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return _describe(self._inputs())

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return _describe(self._outputs())

    @property
    def input_quantization(self) -> tuple[Quantization | None, ...]:
        """For each input; None for one that is not quantized."""
        return _quantizations(self._inputs())

    @property
    def output_quantization(self) -> tuple[Quantization | None, ...]:
        return _quantizations(self._outputs())

    @property
    def functions(self) -> tuple[str, ...]:
        """The names that `model[name]` takes."""
        return tuple(self._context.program.image.module.functions)

    @property
    def target(self) -> str:
        """Which of the module's targets is in use, such as "cpu:x86-64-v3"."""
        return self._context.session.target

    @property
    def threads(self) -> int:
        return self._context.program.device.threads

    def __getitem__(self, function: str) -> "Model":
        """Another of the module's functions, with the same state."""
        if not isinstance(function, str):
            raise TypeError(f"expected one of {self.functions}, got {function!r}")
        return Model(self._context, function)

    def __contains__(self, function: object) -> bool:
        return function in self.functions

    def new_context(self) -> "Model":
        """The same model and weights, with state of its own that starts afresh."""
        return Model(Context(self._context.program), self._function)

    def submit(self, /, *inputs: Any, **named: Any) -> Future[Any]:
        """Starts a call. Leave its arrays alone until it is done."""
        return self._context.executor().submit(self, *inputs, **named)

    def save(self, path: FilePath) -> None:
        """Writes the module to a file, which appears whole or not at all."""
        destination = Path(path).resolve()
        if destination.exists() and not destination.is_file():
            raise OSError(f"{os.fspath(path)}: not a regular file")
        draft = destination.with_name(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(self._context.program.image.data)
            draft.replace(destination)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    def __repr__(self) -> str:
        return f"<tensmith.Model {self._function or ', '.join(self.functions)} for {self.target}>"


def load(
    module: FilePath | Bytes,
    *,
    device: str | None = None,
    threads: int = 0,
    parameters: Parameters = (),
    imports: Imports | None = None,
    limits: Limits | None = None,
) -> Model:
    """Loads a compiled module from a .tsm file or from its bytes.

    `device` is by default the best that can run it. `threads` counts the calling thread; 0 means
    one for each core that the process may use.
    `parameters` are the files of a module that keeps its weights outside. `imports` supplies the
    functions that it declares; another model will do for one. Its kernels may be native code, so
    give `limits` for a module that you do not trust. `{rank}` in a path stands for `rank()`.
    """
    if isinstance(module, Bytes):
        data = bytes(module)
        image = Image(data, _native.Module(data))
    else:
        image = Image.of_file(_for_this_rank(module) if "{rank}" in str(module) else module)
    return Model(Context(Program(image, device, threads, parameters, imports, limits)))
