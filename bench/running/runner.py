"""Works through a suite, a model at a time, so that each failure costs only its own rows."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from bench import studies
from bench.definitions.configs import ModuleConfig, RunConfig
from bench.definitions.entities import GPU_STUDIES, Device, Driver, Model, Preset
from bench.definitions.flags import value_of
from bench.definitions.suite import Suite
from bench.engines.c_api import measure_ceilings
from bench.engines.registry import ENGINES
from bench.isolation import CrashError, isolated, reason_for
from bench.models.files import locate
from bench.models.store import Workload, fetch
from bench.paths import digest
from bench.records import Place
from bench.report.tables import text_of
from bench.results import (
    OURS,
    ModuleResult,
    Outcome,
    Results,
    RunResult,
    Status,
    StudyResult,
    Timing,
)
from bench.running import machine
from bench.running.contest import CONTROL_MODEL, Contest
from bench.running.devices import MissingError, connect
from bench.running.modules import Module, build, files_named_by
from bench.running.references import Reference, make_reference
from bench.timing import Schedule

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    mirror: Path | None = None
    gpu_id: int | None = None
    seconds: float | None = None
    rounds: int | None = None
    with_peers: bool = True


@contextmanager
def _recording(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        outcome.status = Status.MISSING if isinstance(error, MissingError) else Status.FAILED
        outcome.reason = reason_for(error)


@contextmanager
def _blaming(place: Place) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        place.fail(reason_for(error))


class _Memo:
    """Does each piece of shared work once. One that failed fails again at once."""

    def __init__(self) -> None:
        self._known: dict[object, object] = {}

    def __call__(self, key: object, work: Callable[[], T]) -> T:
        if key not in self._known:
            try:
                self._known[key] = work()
            except Exception as error:
                self._known[key] = error
        if isinstance(known := self._known[key], Exception):
            raise known
        return known  # type: ignore[return-value]


class Runner:
    def __init__(self, suite: Suite, options: Options) -> None:
        self._suite, self._options, self._once = suite, options, _Memo()
        today = datetime.now(UTC).isoformat(timespec="seconds")
        self.results = Results(machine.describe_machine(), machine.describe_versions(), today)
        self._file: Path | None = None
        self.outcomes: list[Outcome] = []
        self._total, self._start = 0, time.monotonic()

    def build(self) -> Iterator[tuple[ModuleConfig, Module]]:
        """Makes every module, and what the studies need, whether or not their devices are here."""
        self._total = len(self._suite.modules) + len(self._suite.studies)
        for config in self._suite.modules:
            with self._step(result := self._module_result(config)):
                self._module(config)
            if result.status is Status.OK:
                yield config, self._module(config)
        for name in self._suite.studies:
            with self._step(StudyResult(name)):
                isolated(studies.prepare, name)

    def run(self, file: Path) -> None:
        """Saves the results in `file` after each row, and keeps those there that still hold."""
        self._resume(file)
        runs: dict[str, list[RunConfig]] = {c.composite_id: [] for c in self._suite.modules}
        for run in self._suite.runs:
            runs[run.module.composite_id].append(run)
        self._total = sum(len(own) or 1 for own in runs.values()) + len(self._suite.studies)
        for model in dict.fromkeys(config.model for config in self._suite.modules):
            with tempfile.TemporaryDirectory(prefix="tensmith-suite-") as scratch:
                for config in (c for c in self._suite.modules if c.model == model):
                    for run in runs[config.composite_id]:
                        self._run(run, Path(scratch))
                    if not runs[config.composite_id]:
                        with self._step(self._module_result(config)):
                            self._module(config)
        for name in self._suite.studies:
            self._study(name)

    def _resume(self, file: Path) -> None:
        self._file = file
        if file.exists():
            old = Results.load(file)
            if (old.machine, old.versions) == (self.results.machine, self.results.versions):
                self.results = old
            else:
                previous = file.replace(file.with_name("previous.json"))
                print(f"Results of another build or machine are now {previous}", file=sys.stderr)
        self.results.save(file)

    @contextmanager
    def _step(self, outcome: Outcome) -> Iterator[None]:
        """Shows progress, and saves the outcome unless the work is interrupted."""
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        count = f"{len(self.outcomes) + 1}/{self._total}"
        print(
            f"[{count} {minutes}:{seconds:02}] {outcome.title}: ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        with _recording(outcome):
            yield
        self.outcomes.append(outcome)
        if isinstance(outcome, RunResult):
            self.results.runs[outcome.id] = outcome
        elif isinstance(outcome, StudyResult):
            self.results.studies[outcome.name] = outcome
        if self._file:
            self.results.save(self._file)
        print(_verdict(outcome), file=sys.stderr)

    def _workload(self, model: Model) -> Workload:
        def find() -> Workload:
            with _blaming(self._place(model).at("source")):
                workload = fetch(model, self._options.mirror)
            for name, url in (
                ("inputs", model.input_url),
                ("expected_outputs", model.expected_output_url),
            ):
                with _blaming(self._place(model).at(name)):
                    if url:
                        locate(url)
            return workload

        return self._once(model, find)

    def _place(self, model: Model) -> Place:
        return self._suite.places.get(model.name, Place("", f"models.{model.name}"))

    def _module_result(self, config: ModuleConfig) -> ModuleResult:
        def blank() -> ModuleResult:
            label = config.compile_config.label or config.compile_config.name
            return ModuleResult(
                config.composite_id, config.name, config.model.name, label, config.presets
            )

        return self._once(("result", config), blank)

    def _module(self, config: ModuleConfig) -> Module:
        result = self._module_result(config)
        try:
            return self._once(config, lambda: build(config, self._workload(config.model), result))
        except Exception as error:
            result.status, result.reason = Status.FAILED, reason_for(error)
            raise
        finally:
            if result.size_bytes or result.status is Status.FAILED:
                self.results.modules[result.id] = result

    def _gpu_id(self, device: Device, driver: Driver) -> str:
        def find() -> str:
            with connect(device) as link:
                return link.find(driver, self._options.gpu_id)

        return self._once((device, driver), find)

    def _reference(self, workload: Workload, scratch: Path) -> Reference:
        def make() -> Reference:
            with _blaming(self._place(workload.model)):
                return isolated(make_reference, workload, Path(tempfile.mkdtemp(dir=scratch)))

        return self._once(workload, make)

    def _ceilings(self, run: RunConfig, threads: int) -> tuple[float, float]:
        """Measured again each minute, as a machine's speed drifts."""
        cpu = value_of(run.module.compile_flags, "--iree-llvmcpu-target-cpu")
        arguments = min(threads, machine.cores()), 8 if cpu == "x86-64-v3" else 16
        minute = (time.monotonic() - self._start) // 60
        return self._once((arguments, minute), lambda: isolated(measure_ceilings, *arguments))

    def _terms(self, run: RunConfig) -> tuple[list[str], Schedule]:
        """The peers and the time that the chosen presets give to this run."""
        chosen = [p for p in self._suite.chosen if p.name in run.presets]
        presets = chosen or [Preset("", "")]
        named = dict.fromkeys(key for preset in presets for key in preset.peers)
        is_here = self._options.with_peers and not run.device.runner
        engines = ((key, ENGINES[key]()) for key in named if is_here)
        peers = [key for key, engine in engines if engine.suits(run) and engine.is_installed()]
        seconds = self._options.seconds
        if seconds is None:
            seconds = max(preset.seconds for preset in presets)
        return peers, Schedule(seconds, self._options.rounds)

    def _run(self, run: RunConfig, scratch: Path) -> None:
        result = _blank(run, self._module_result(run.module).config)
        asked_for = {preset.name for preset in self._suite.chosen}
        result.presets = tuple(sorted(run.presets, key=lambda name: name not in asked_for))
        with self._step(result):
            gpu_id = self._gpu_id(run.device, run.execution.driver)
            module = self._module(run.module)
            workload = replace(self._workload(run.module.model), data=run.input_data)
            peers, schedule = self._terms(run)
            files = [*workload.data_files, *files_named_by(run.run_flags + run.device.runner)]
            result.fingerprint = digest(module, run, gpu_id, peers, schedule, files=files)
            old = self.results.runs.get(result.id)
            if old and old.status is Status.OK and old.fingerprint == result.fingerprint:
                print("(kept) ", end="", file=sys.stderr)
                vars(result).update(vars(old))
                return
            reference = self._reference(workload, scratch)
            limit = max(reference.limit, run.module.compile_config.tolerance or 0)
            result.reference, result.error_limit = reference.name, limit
            self._workload(CONTROL_MODEL)
            reference = replace(reference, limit=limit)
            contest = Contest(run, module, workload, reference, gpu_id, peers, schedule)
            vars(result).update(vars(_hold(contest, result)))
            if ours := result.timings.get(OURS):
                ours.compile_seconds = self._module_result(run.module).compile_seconds
            if result.kernels and result.threads:
                result.peak_flops, result.peak_bandwidth = self._ceilings(run, result.threads)

    def _study(self, name: str) -> None:
        result = StudyResult(name)
        with self._step(result):
            old = self.results.studies.get(name)
            if not old or old.status is not Status.OK:
                if name in GPU_STUDIES and "cuda:0" not in self.results.machine:
                    raise MissingError("there is no NVIDIA GPU")
                schedule = Schedule(self._options.seconds or studies.SECONDS, self._options.rounds)
                old = isolated(studies.carry_out, name, schedule)
            vars(result).update(vars(old))


def _hold(contest: Contest, result: RunResult) -> RunResult:
    """If the process dies, a second try without the peers tells whether one of them did it."""
    try:
        return isolated(contest.hold, result)
    except CrashError as crash:
        if not contest.peers:
            raise
        held = isolated(replace(contest, peers=()).hold, result)
        for key in contest.peers:
            failure = f"a process with the peers in it died: {reason_for(crash)}"
            held.timings[key] = Timing(ENGINES[key]().name, failure=failure)
        return held


def _blank(run: RunConfig, config: str) -> RunResult:
    return RunResult(
        id=run.composite_id,
        name=run.name,
        module=run.module.composite_id,
        model=run.module.model.name,
        config=config,
        execution=run.execution.label or run.execution.name,
        device=run.device.device_name,
        inputs=run.input_data.name,
        threads=0 if run.execution.is_on_gpu else run.execution.threads or machine.cores(),
        tags=(*run.module.model.tags, *run.tags),
        presets=run.presets,
        emulated=run.device.emulated,
    )


def _verdict(outcome: Outcome) -> str:
    if outcome.status is not Status.OK:
        return f"{outcome.status.value}: {outcome.reason}"
    if isinstance(outcome, ModuleResult):
        return f"compiled in {text_of(outcome.compile_seconds)} s"
    if isinstance(outcome, StudyResult):
        return "done"
    if (seconds := outcome.seconds()) is None:
        return f"right, with an error of {outcome.error:.2g}"
    speedup = outcome.speedup()
    return f"{text_of(1e3 * seconds)} ms" + (f", {speedup:.2f}x the best peer" if speedup else "")
