"""Runs the compiler in a process of its own, so that ours never holds LLVM or its threads."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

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

if TYPE_CHECKING:
    from jax.export import Exported
    from torch.export import ExportedProgram

_DEFAULT_CACHE = Cache()
# What errors call a model that is not a file.
_UNNAMED = "<model>"


def _is_instance(model: object, module: str, name: str) -> bool:
    """Imports nothing: a framework that is not loaded cannot have made the model."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _source_of(model: "FilePath | Bytes | Exported") -> Path | bytes:
    if _is_instance(model, "jax.export", "Exported"):
        return bytes(model.mlir_module_serialized)  # type: ignore[union-attr]
    if isinstance(model, Bytes):
        return bytes(model)
    if isinstance(model, str) and re.search(r"\n|\b(func|module)\b[^{/]*[ (]\{", model):
        return model.encode()
    if not isinstance(model, str | os.PathLike):
        raise TypeError(
            f"expected a path, bytes, MLIR text or an exported program, got {type(model).__name__}"
        )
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


def run_compiler(source: Path | bytes, flags: list[str], workspace: str) -> Path:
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


def find_or_build(
    cache: Cache | None,
    identify: Callable[[], Fingerprint | None],
    build: Callable[[str], Path],
) -> Image:
    """`build` leaves a module in the folder that it is given. It is kept if it has an identity."""
    if not COMPILER.exists():
        raise Error("this build of tensmith has no compiler; it can only load compiled modules")
    if cache is not None and not isinstance(cache, Cache):
        raise TypeError(f"cache must be a tensmith.Cache or None, got {type(cache).__name__}")
    if cache is None or not (fingerprint := identify()):
        with tempfile.TemporaryDirectory() as workspace:
            return Image.of_file(build(workspace))
    entry = Entry(cache, fingerprint.key)
    if image := entry.find():
        return image
    with entry.workspace() as workspace:
        module = build(workspace)
        image = Image.of_file(module)
        if fingerprint.is_current():
            entry.keep(module)
    return image


def build_image(
    source: Path | bytes,
    flags: list[str],
    objects: list[Path],
    cache: Cache | None,
    weights: Path | None = None,
) -> Image:
    """`objects` are the files that `flags` name. `weights` has the parameters to embed."""
    files = [*objects, weights] if weights else objects
    # That file is temporary, so its name is no part of the fingerprint.
    all_flags = [*flags, f"--import-parameters={weights}"] if weights else flags
    return find_or_build(
        cache,
        lambda: Fingerprint(source, flags, files) if is_cacheable(source, flags) else None,
        partial(run_compiler, source, all_flags),
    )


def compile(
    model: "FilePath | Bytes | ExportedProgram | Exported",
    *,
    target: str | Sequence[str] = "cpu",
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    precision: Literal["f32", "f16", "bf16", "tf32", "i16"] = "f32",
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
    """Compiles a model, and loads it as `load` does.

    `model` is a path, bytes, MLIR text, or what `torch.export` or `jax.export` gives.

    `target`, `precision`, `exact_integers` and `tuning` are as on the command line. `shapes` fixes
    the shapes of inputs, by name; None leaves a dimension as it is. `link` lists files with kernels
    that the model calls. `cache=None` neither reads nor writes the cache.
    """
    objects = [path.absolute() for path in as_paths(link)]
    flags = [*_flags_for(target, shapes or {}, objects), f"--precision={precision}"]
    if exact_integers:
        flags.append("--exact-integers")
    if tuning is not None:
        objects.append(Path(tuning).absolute())
        flags.append(f"--tuning={objects[-1]}")
    if _is_instance(model, "torch.export", "ExportedProgram"):
        from tensmith._torch_export import lower, weights_file

        lowered = lower(model, embeds_state=not parameters)
        with weights_file(lowered.weights) as weights:
            image = build_image(lowered.text.encode(), flags, objects, cache, weights)
    else:
        image = build_image(_source_of(model), flags, objects, cache)
    program = Program(image, device, threads, parameters, imports, limits)
    return Model(Context(program, may_lack_ranks=True))
