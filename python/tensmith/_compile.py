"""Runs the compiler in a process of its own, so that ours never holds LLVM or its threads."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from tensmith._cache import Cache, Entry
from tensmith._errors import CompileError, Error
from tensmith._fingerprint import Fingerprint, is_cacheable
from tensmith._model import (
    Bytes,
    Context,
    FilePath,
    Image,
    Imports,
    Limits,
    Model,
    Parameters,
    Program,
    as_paths,
)
from tensmith._tool import COMPILER

_DEFAULT_CACHE = Cache()
# What errors call a model that is not a file.
_UNNAMED = "<model>"


def _source_of(model: FilePath | Bytes) -> Path | bytes:
    if isinstance(model, Bytes):
        return bytes(model)
    if isinstance(model, str) and re.search(r"\n|\b(func|module)\b[^{/]*[ (]\{", model):
        return model.encode()
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"expected a path, bytes or MLIR text, got {type(model).__name__}")
    Path(model).stat()
    return Path(model)


def _flags_for(
    target: str | Sequence[str], shapes: Mapping[str, Sequence[int | None]], objects: list[Path]
) -> list[str]:
    flags = [f"--target={name}" for name in ([target] if isinstance(target, str) else target)]
    for name, shape in sorted(shapes.items()):
        dims = "x".join("?" if size is None else str(size) for size in shape)
        flags.append(f"--shape={name}={dims}")
    return flags + [f"--link={path}" for path in objects]


def _run_compiler(source: Path | bytes, flags: list[str], workspace: str) -> Path:
    module = Path(workspace, "module.tsm")
    if isinstance(source, bytes):
        Path(workspace, _UNNAMED).write_bytes(source)
    path = _UNNAMED if isinstance(source, bytes) else str(source)
    result = subprocess.run(
        [COMPILER.absolute(), "compile", *flags, "-o", module, "--", path],
        cwd=workspace if isinstance(source, bytes) else None,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if result.returncode < 0:
        raise CompileError(f"{path}: the compiler was ended by signal {-result.returncode}")
    if result.returncode != 0:
        raise CompileError(result.stderr.strip().removeprefix("error: "))
    return module


def _build(
    source: Path | bytes, flags: list[str], objects: list[Path], cache: Cache | None
) -> Image:
    if cache is None or not is_cacheable(source, flags):
        with tempfile.TemporaryDirectory() as workspace:
            return Image.of_file(_run_compiler(source, flags, workspace))
    fingerprint = Fingerprint(source, flags, objects)
    entry = Entry(cache, fingerprint.key)
    if image := entry.find():
        return image
    with entry.workspace() as workspace:
        module = _run_compiler(source, flags, workspace)
        image = Image.of_file(module)
        if fingerprint.is_current():
            entry.keep(module)
    return image


def compile(
    model: FilePath | Bytes,
    *,
    target: str | Sequence[str] = "cpu",
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    precision: Literal["f32", "f16", "bf16", "tf32"] = "f32",
    exact_integers: bool = False,
    tuning: FilePath | None = None,
    link: FilePath | Sequence[FilePath] = (),
    cache: Cache | None = _DEFAULT_CACHE,
    device: str | None = None,
    threads: int = 0,
    parameters: Parameters = (),
    imports: Imports | None = None,
    limits: Limits | None = None,
) -> Model:
    """Compiles a model from its path, its bytes or its MLIR text, and loads it as `load` does.

    `target`, `precision`, `exact_integers` and `tuning` are as on the command line. `shapes` fixes
    the shapes of inputs, by name; None leaves a dimension as it is. `link` lists files with kernels
    that the model calls. `cache=None` neither reads nor writes the cache.
    """
    if not COMPILER.exists():
        raise Error("this build of tensmith has no compiler; it can only load compiled modules")
    if cache is not None and not isinstance(cache, Cache):
        raise TypeError(f"cache must be a tensmith.Cache or None, got {type(cache).__name__}")
    objects = [path.absolute() for path in as_paths(link)]
    flags = [*_flags_for(target, shapes or {}, objects), f"--precision={precision}"]
    if exact_integers:
        flags.append("--exact-integers")
    if tuning is not None:
        objects.append(Path(tuning).absolute())
        flags.append(f"--tuning={objects[-1]}")
    image = _build(_source_of(model), flags, objects, cache)
    return Model(Context(Program(image, device, threads, parameters, imports, limits)))
