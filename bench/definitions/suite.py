"""A whole suite, and choosing from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from bench.definitions.configs import ModuleConfig, RunConfig
from bench.definitions.entities import (
    CompileConfig,
    Device,
    ExecutionConfig,
    ImportConfig,
    InputData,
    Model,
    Preset,
)
from bench.records import Place, SuiteError, unknown

Part = Model | ImportConfig | CompileConfig | ExecutionConfig | Device | InputData | Preset


def choose_models(models: Iterable[Model], words: Iterable[str]) -> list[Model]:
    """Each word is a model's name, or a tag. Raises LookupError for one that is neither."""
    known: dict[str, list[Model]] = {}
    for model in models:
        for word in (model.name, *model.tags):
            known.setdefault(word.lower(), []).append(model)
    chosen: list[Model] = []
    for word in words:
        if word.lower() not in known:
            raise LookupError(unknown("model or tag", word, known))
        chosen += known[word.lower()]
    return list(dict.fromkeys(chosen))


@dataclass(frozen=True)
class Suite:
    # Every part that is defined, used or not.
    parts: list[Part] = field(default_factory=list)
    modules: list[ModuleConfig] = field(default_factory=list)
    runs: list[RunConfig] = field(default_factory=list)
    # Where each model is defined, by its name, for the mistakes that only its files show.
    places: dict[str, Place] = field(default_factory=dict, compare=False)

    @property
    def models(self) -> list[Model]:
        return [part for part in self.parts if isinstance(part, Model)]

    @property
    def chosen(self) -> list[Preset]:
        """After `select`, the presets that were asked for."""
        return [part for part in self.parts if isinstance(part, Preset)]

    @property
    def studies(self) -> list[str]:
        return list(dict.fromkeys(name for preset in self.chosen for name in preset.studies))

    @property
    def presets(self) -> dict[str, Preset]:
        declared = {preset.name: preset for preset in self.chosen}
        configs: list[ModuleConfig | RunConfig] = [*self.modules, *self.runs]
        named = (name for config in configs for name in config.presets if name not in declared)
        return declared | {name: Preset(name, name) for name in named}

    def select(self, presets: Sequence[str] = (), models: Sequence[str] = ()) -> "Suite":
        """What is in any of the presets, for any of the models or tags. None stands for all."""
        if not presets and not models:
            return self
        known = self.presets
        for name in presets:
            if name not in known:
                raise SuiteError(unknown("preset", name, known))
        try:
            wanted = set(choose_models(self.models, models) or self.models)
        except LookupError as error:
            raise SuiteError(error) from None
        names = set(presets or known)
        runs = [r for r in self.runs if names & {*r.presets} and r.module.model in wanted]
        needed = {run.module.composite_id for run in runs}
        modules = [
            module
            for module in self.modules
            if module.composite_id in needed
            or (names & {*module.presets} and module.model in wanted)
        ]
        if models and not modules:
            raise SuiteError(
                f"no benchmark of {', '.join(models)} is in {', '.join(sorted(names))}"
            )
        chosen = [preset for name, preset in known.items() if name in names]
        # A study has models of its own.
        parts: list[Part] = [replace(p, studies=()) if models else p for p in chosen]
        return Suite(parts, modules, runs, self.places)
