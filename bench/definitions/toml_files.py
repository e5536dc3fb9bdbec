"""Reads definitions from TOML files, each of which extends those before it."""

import itertools
import re
import tomllib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from bench.definitions.configs import DEFAULT_INPUT, ImportedModel, ModuleConfig, RunConfig
from bench.definitions.entities import (
    THREADS_FLAG,
    CompileConfig,
    Device,
    Driver,
    ExecutionConfig,
    Generator,
    ImportConfig,
    InputData,
    Loader,
    Model,
    Preset,
    Quantization,
    SourceType,
    Words,
)
from bench.definitions.flags import fill
from bench.definitions.suite import Suite, choose_models
from bench.definitions.targets import FAMILIES, Abi, Architecture, Backend, CompileTarget
from bench.paths import ROOT
from bench.records import Decoder, FieldError, Place, unknown

BUILT_IN = ROOT / "bench/suite.toml"
_ID_NAMESPACE = uuid.UUID("3f0c1d9e-5a47-4c1b-9a52-6e7d0b8f2c41")

Config = TypeVar("Config", ModuleConfig, RunConfig)


# Entries as they are written, where that differs from the entities that they make.


@dataclass(frozen=True)
class _ModelEntry:
    source: str
    id: str
    format: SourceType | None = None
    tags: Words = ()
    entry_function: str = "main"
    input_types: Words | None = None
    inputs: str | None = None
    expected_outputs: str | None = None
    verify_params: Words = ()
    parameters: Words = ()
    sha256: str | None = None
    generator: Generator = Generator.NOISE
    quantization: Quantization = Quantization.NONE
    tolerance: float | None = None


@dataclass(frozen=True)
class _TargetEntry:
    backend: Backend
    architecture: Architecture
    abi: Abi | None = None


@dataclass(frozen=True)
class _CompileEntry:
    id: str
    targets: Words
    tags: Words = ()
    extra_flags: Words = ()
    tolerance: float | None = None


@dataclass(frozen=True)
class _ExecutionEntry:
    id: str
    driver: Driver
    loader: Loader = Loader.NONE
    threads: int | None = None
    tags: Words = ()
    extra_flags: Words = ()


@dataclass(frozen=True)
class _Benchmark:
    """Every combination of its lists. With no executions, it only makes modules."""

    presets: Words
    models: Words
    compile_configs: Words = ("host",)
    executions: Words = ()
    devices: Words = ("host",)
    inputs: Words = ("default",)
    tags: Words = ()


def resolve_architecture(kind: Any, value: object, place: Place) -> Architecture | None:
    if kind is not Architecture:
        return None
    try:
        return Architecture.parse(Decoder()(str, value, place))
    except ValueError as error:
        place.fail(str(error))


_decode = Decoder(resolve_architecture)


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        Place(str(path)).fail("this is not text in UTF-8")


def _located(url: str, place: Place) -> str:
    """A path counts from the file that has it."""
    if re.match(r"[a-z][a-z0-9+.-]*:", url):
        return url
    return str((Path(place.file).absolute().parent / Path(url).expanduser()).resolve())


def _substituted(value: Any, row: list[str | int]) -> Any:
    """Puts the row's items for ${1}, ${2}, ... One that stands alone keeps its type."""
    if isinstance(value, list):
        return [_substituted(item, row) for item in value]
    if not isinstance(value, str):
        return value
    if alone := [item for index, item in enumerate(row, 1) if value == f"${{{index}}}"]:
        return alone[0]
    return fill([value], **{str(index): str(item) for index, item in enumerate(row, 1)})[0]


class _Reader:
    def __init__(self) -> None:
        self._makers = {
            "models": self._model,
            "import_configs": self._named(ImportConfig),
            "compile_targets": self._target,
            "compile_configs": self._compile_config,
            "executions": self._execution,
            "devices": self._device,
            "inputs": self._named(InputData),
            "presets": self._named(Preset),
            "benchmarks": lambda name, table, place: _decode(_Benchmark, table, place),
        }
        self._entries: dict[str, dict[str, Any]] = {section: {} for section in self._makers}
        self._entries["inputs"]["default"] = DEFAULT_INPUT
        self._tables: dict[tuple[str, str], dict[str, Any]] = {}
        self._places: dict[tuple[str, str], Place] = {}
        self._owners: dict[tuple[str, str], Place] = {}

    def read(self, path: Path) -> None:
        file = Place(str(path))
        try:
            document = tomllib.loads(read_text(path))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            file.fail(str(error))
        for section in document:
            if section not in self._makers:
                file.fail(unknown("section", section, self._makers))
        for section, make in self._makers.items():
            for name, table, place in self._expanded(file, section, document.get(section, {})):
                if name in self._entries[section]:
                    first = self._places.get((section, name), Place("the suite")).file
                    place.fail(f"{first} has an entry of this name already")
                self._tables[section, name], self._places[section, name] = table, place
                if section not in ("compile_targets", "benchmarks"):
                    table = {"id": str(uuid.uuid5(_ID_NAMESPACE, f"{section}:{name}"))} | table
                    identity = _decode(str, table["id"], place.at("id"))
                    if (owner := self._owners.setdefault((section, identity), place)) is not place:
                        place.at("id").fail(f"{owner.entry} in {owner.file} has it too")
                self._entries[section][name] = place.blaming(make, name, table, place)

    def _expanded(
        self, file: Place, section: str, entries: object
    ) -> Iterator[tuple[str, dict[str, Any], Place]]:
        """Applies `like`, which copies an earlier entry, and `each`, which repeats this one."""
        if not isinstance(entries, dict):
            file.fail(f"expected tables such as [{section}.NAME]")
        for name, given in entries.items():
            place = replace(file, entry=f"{section}.{name}")
            if not name.strip() or not name.isprintable():
                replace(file, entry=section).fail(f"{name!r} cannot be a name")
            if not isinstance(given, dict):
                place.fail(f"expected a table such as [{section}.NAME]")
            for row in _decode(list[list[str | int]], given.get("each", [[]]), place.at("each")):
                own_name = str(_substituted(name, row))
                own_place = replace(place, entry=f"{section}.{own_name}")
                table = {key: _substituted(x, row) for key, x in given.items() if key != "each"}
                yield own_name, self._completed(section, table, own_place), own_place

    def _completed(self, section: str, table: dict[str, Any], place: Place) -> dict[str, Any]:
        """Resolves paths before `like` can take them to another file."""
        for field in ("source", "inputs", "expected_outputs"):
            if section == "models" and field in table:
                table[field] = _located(_decode(str, table[field], place.at(field)), place)
        if "runner" in table:
            words = _decode(list[str], table["runner"], place.at("runner"))
            table["runner"] = [
                _located(w, place) if w.startswith(("./", "../")) else w for w in words
            ]
        if "like" not in table:
            return table
        other = _decode(str, table.pop("like"), place.at("like"))
        self._find(section, other, place.at("like"))
        inherited = self._tables.get((section, other), {})
        return {key: value for key, value in inherited.items() if key not in ("id", "tags")} | table

    def _find(self, section: str, name: str, place: Place) -> Any:
        if name not in self._entries[section]:
            place.fail(unknown(f"entry of {section} named", name, self._entries[section]))
        return self._entries[section][name]

    @staticmethod
    def _named(kind: type) -> Any:
        return lambda name, table, place: _decode(kind, table | {"name": name}, place)

    @staticmethod
    def _model(name: str, table: dict[str, Any], place: Place) -> Model:
        entry = _decode(_ModelEntry, table, place)
        kind = entry.format or _format_of(entry.source)
        if entry.input_types is None and entry.inputs is None:
            raise FieldError("input_types", "a model needs these, or inputs")
        scoped = (each.rpartition("=") for each in entry.parameters)
        return Model(
            id=entry.id,
            name=name,
            source_type=kind,
            source_url=entry.source,
            tags=entry.tags,
            entry_function=entry.entry_function,
            input_types=entry.input_types or (),
            input_url=entry.inputs,
            expected_output_url=entry.expected_outputs,
            verify_params=entry.verify_params,
            external_param_urls=tuple(
                f"{s}{sign}{_located(url, place)}" for s, sign, url in scoped
            ),
            sha256=entry.sha256 and entry.sha256.lower(),
            generator=entry.generator,
            quantization=entry.quantization,
            tolerance=entry.tolerance,
        )

    @staticmethod
    def _target(name: str, table: dict[str, Any], place: Place) -> CompileTarget:
        entry = _decode(_TargetEntry, table, place)
        abi = entry.abi or FAMILIES[entry.architecture.family].abis[0]
        return CompileTarget(entry.backend, entry.architecture, abi)

    def _compile_config(self, label: str, table: dict[str, Any], place: Place) -> CompileConfig:
        entry = _decode(_CompileEntry, table, place)
        targets = tuple(
            self._find("compile_targets", t, place.at("targets")) for t in entry.targets
        )
        tags = entry.tags or (
            ("experimental-flags", label) if entry.extra_flags else ("default-flags",)
        )
        name = f"[{','.join(map(str, targets))}][{','.join(tags)}]"
        return CompileConfig(
            entry.id, name, targets, tags, entry.extra_flags, label, entry.tolerance
        )

    @staticmethod
    def _execution(label: str, table: dict[str, Any], place: Place) -> ExecutionConfig:
        entry = _decode(_ExecutionEntry, table, place)
        tags = entry.tags or ("full-inference", label if entry.extra_flags else "default-flags")
        flags = entry.extra_flags
        if entry.threads is not None:
            tags, flags = (
                (f"{entry.threads}-thread", *tags),
                (f"{THREADS_FLAG}={entry.threads}", *flags),
            )
        name = f"{entry.driver.name.lower()}({entry.loader.name.lower()})[{','.join(tags)}]"
        return ExecutionConfig(entry.id, name, entry.driver, entry.loader, tags, flags, label)

    @staticmethod
    def _device(label: str, table: dict[str, Any], place: Place) -> Device:
        device = _decode(Device, table | {"name": label, "device_name": label}, place)
        return replace(device, name=f"{label}[{','.join(device.tags)}]")

    def _combinations(self, name: str) -> Iterator[tuple[ModuleConfig, list[RunConfig]]]:
        benchmark: _Benchmark = self._entries["benchmarks"][name]
        place = self._places["benchmarks", name]
        for field in ("presets", "models", "compile_configs", "devices", "inputs"):
            if not getattr(benchmark, field):
                place.at(field).fail("there must be at least one")
        try:
            models = choose_models(self._entries["models"].values(), benchmark.models)
        except LookupError as error:
            place.at("models").fail(str(error))
        configs, *ways = (
            [self._find(section, each, place.at(section)) for each in getattr(benchmark, section)]
            for section in ("compile_configs", "executions", "devices", "inputs")
        )
        for model, config in itertools.product(models, configs):
            importer = self._find("import_configs", model.source_type.value, place.at("models"))
            module = ModuleConfig.of(ImportedModel.of(model, importer), config)
            yield (
                module,
                [place.blaming(RunConfig.of, module, *w) for w in itertools.product(*ways)],
            )

    def suite(self) -> Suite:
        modules: dict[str, ModuleConfig] = {}
        runs: dict[str, RunConfig] = {}
        for name, benchmark in self._entries["benchmarks"].items():
            for module, own_runs in self._combinations(name):
                _join(modules, module, benchmark)
                for run in own_runs:
                    _join(runs, run, benchmark)
        order = list(self._entries["models"])
        sections = (
            self._entries[s] for s in self._makers if s not in ("compile_targets", "benchmarks")
        )
        return Suite(
            [part for section in sections for part in section.values()],
            sorted(modules.values(), key=lambda module: order.index(module.model.name)),
            [
                replace(r, module_generation_config=modules[r.module.composite_id])
                for r in runs.values()
            ],
            {name: self._places["models", name] for name in order},
        )


def _format_of(source: str) -> SourceType:
    lower = source.lower()
    if lower.startswith(("torch:", "graph:")) or lower.endswith(".onnx"):
        return SourceType.EXPORTED_ONNX
    if lower.endswith(".tflite"):
        return SourceType.EXPORTED_TFLITE
    if lower.startswith("jax:"):
        return SourceType.EXPORTED_STABLEHLO_MLIR
    choices = ", ".join(kind.value for kind in SourceType)
    raise FieldError("format", f"the source's name does not tell it; give one of {choices}")


def _join(configs: dict[str, Config], config: Config, benchmark: _Benchmark) -> None:
    """Several benchmarks may make one config, which is then in all their presets."""
    known = configs.get(config.composite_id, config)
    configs[config.composite_id] = replace(
        known,
        presets=tuple(dict.fromkeys(known.presets + benchmark.presets)),
        tags=tuple(dict.fromkeys(known.tags + benchmark.tags)),
    )


def read_toml(extensions: Sequence[Path] = ()) -> Suite:
    reader = _Reader()
    for path in (BUILT_IN, *extensions):
        reader.read(path)
    return reader.suite()
