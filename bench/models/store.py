"""Gets a model's file: where it lies, by a download, or by making it in the cache."""

import mmap
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from bench.definitions.configs import DEFAULT_INPUT
from bench.definitions.entities import InputData, Model, Quantization, parse_type
from bench.isolation import isolated
from bench.models.files import locate, read_arrays, write_arrays
from bench.models.inputs import Array, generate
from bench.paths import CACHE, ROOT, cached, digest
from bench.records import SuiteError

# The kinds of source that are made here. A change to the code of a quick one makes it again.
_RECIPES = {"torch": [], "jax": ["jax_programs.py"], "graph": ["synthetic.py"]}
# ONNX names a file of weights in an entry {1: "location", 2: path}.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


def files_of(path: Path) -> list[Path]:
    """All those in a folder; or a file, and those that it keeps its weights in."""
    if path.is_dir():
        return sorted(each for each in path.rglob("*") if each.is_file())
    if not path.stat().st_size:
        return [path]
    names = set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        for entry in _LOCATION.finditer(data):
            length = sum((byte & 0x7F) << 7 * n for n, byte in enumerate(entry[1]))
            names.add(os.fsdecode(data[entry.end() : entry.end() + length]))
    return [path, *filter(os.path.isfile, (path.parent / name for name in sorted(names)))]


@dataclass(frozen=True)
class Workload:
    """A model that is at hand, and the inputs to give it."""

    model: Model
    file: Path
    data: InputData = DEFAULT_INPUT

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def archives(self) -> list[tuple[str, Path]]:
        """The files of its parameters, each after its scope."""
        pairs = (
            re.findall(r"^(?:([\w.-]+)=)?(.*)", url)[0] for url in self.model.external_param_urls
        )
        return [(scope, locate(url)) for scope, url in pairs]

    @property
    def data_files(self) -> list[Path]:
        """All that a run reads, beside the module."""
        urls = filter(None, (self.model.input_url, self.model.expected_output_url))
        paths = [*map(locate, urls), *(path for _, path in self.archives)]
        return [file for path in paths for file in files_of(path)]

    def _own_inputs(self) -> list[Array] | None:
        if self.model.input_url:
            return read_arrays(locate(self.model.input_url), "input")
        return read_arrays(self.file.parent, "input") if self.model.scheme == "jax" else None

    def load_inputs(self) -> list[Array]:
        model, own = self.model, self._own_inputs()
        if own:
            found = [(value.shape, value.dtype.name) for value in own]
            types = tuple(type_of(value) for value in own)
            if model.input_types and found != list(map(parse_type, model.input_types)):
                raise SuiteError(f"its inputs are {', '.join(types)}, unlike its input_types")
            if self.data.is_models_own:
                return own
            model = replace(model, input_types=types)
        inputs = generate(model, self.data.seed or 0, self.data.leading_sizes)
        return list(map(np.zeros_like, inputs)) if self.data.zeros else inputs


def type_of(value: Array) -> str:
    """Such as "2x3xf32"."""
    kinds = {"b": "i1", "u": f"ui{8 * value.itemsize}"}
    element = kinds.get(value.dtype.kind, f"{value.dtype.kind}{8 * value.itemsize}")
    return "x".join([*map(str, value.shape), element])


def unquantized(model: Model) -> Model:
    return replace(model, quantization=Quantization.NONE)


def fetch(model: Model, mirror: Path | None = None) -> Workload:
    if model.is_quantized_here:
        floats = fetch(unquantized(model), mirror)
        # Its inputs calibrate it.
        files = [*files_of(floats.file), *floats.data_files]
        key = digest(
            model.quantization.value, model.input_types, model.generator.value, files=files
        )
    elif model.scheme in _RECIPES:
        code = (ROOT / "bench/models" / name for name in _RECIPES[model.scheme])
        key = digest(model.source_url, model.input_types * (model.scheme == "torch"), files=code)
    else:
        return Workload(model, locate(model.source_url, model.sha256, mirror))
    stem = re.sub(r"[^\w.-]+", "-", urlsplit(model.source_url).path)[-40:].strip(".-")
    name = "model.jaxexport" if model.scheme == "jax" else "model.onnx"
    folder = cached(
        CACHE / "models" / f"{stem}-{key}", lambda at: isolated(_make, model, at / name)
    )
    return Workload(model, folder / name)


def _make(model: Model, path: Path) -> None:
    """Each recipe imports only its own packages, which are large."""
    recipe = urlsplit(model.source_url).path
    if model.is_quantized_here:
        from bench.models.quantize import quantize

        quantize(model, fetch(unquantized(model)), path)
    elif model.scheme == "torch":
        from bench.models.export import export

        export(model, path)
    elif model.scheme == "jax":
        from bench.models import jax_programs

        program = jax_programs.export(recipe)
        path.write_bytes(program.export.serialize())
        write_arrays(path.parent, "input", program.inputs)
    else:
        from bench.models.synthetic import graph

        path.write_bytes(graph(recipe).model().SerializeToString())
