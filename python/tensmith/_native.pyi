from collections.abc import Callable
from mmap import mmap
from typing import Any

version: str

_Quantization = tuple[tuple[float, ...], tuple[int, ...], int]
_Port = tuple[str, str, tuple[int | str, ...], _Quantization]

def rank() -> int: ...

class Module:
    def __init__(self, data: bytes | mmap, /) -> None: ...
    @property
    def functions(self) -> list[str]: ...
    @property
    def needs(self) -> frozenset[str]: ...

class Device:
    def __init__(self, which: str | Module, threads: int, /) -> None: ...
    @property
    def threads(self) -> int: ...

class Weights:
    def __init__(
        self,
        module: Module,
        device: Device,
        files: list[tuple[str, bytes]],
        portable_only: bool,
        max_bytes: int,
        max_steps: int,
        /,
    ) -> None: ...

class Session:
    def __init__(
        self, weights: Weights, imports: dict[str, Callable[..., Any]], may_lack_ranks: bool, /
    ) -> None: ...
    @property
    def target(self) -> str: ...
    @property
    def is_stateful(self) -> bool: ...

class Function:
    def __init__(self, session: Session, name: str, /) -> None: ...
    def __call__(self, /, *inputs: Any, out: Any = None, **named: Any) -> Any: ...
    def _inputs(self) -> list[_Port]: ...
    def _outputs(self) -> list[_Port]: ...
