"""Checks several engines on one model, then times those that got it right."""

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median

from bench.accuracy import TOLERANCE, relative_error
from bench.engines import Call, Engine, Named
from bench.engines.peers import OnnxRuntime
from bench.models.inputs import Array
from bench.models.store import Workload
from bench.report import Report, ratio
from bench.timing import Schedule, settle, take_turns


@dataclass
class Outcome:
    """By contestant's name. One that failed has no times, and its figures are None."""

    turns: dict[str, list[float]] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)

    def ms(self, name: str) -> float | None:
        return 1e3 * median(self.turns[name]) if name in self.turns else None

    def columns(self, engines: Iterable[Engine]) -> dict[str, float | None]:
        return {f"{engine.name} ms": self.ms(engine.name) for engine in engines}

    def rates(self, engines: Iterable[Engine], work: int) -> dict[str, float | None]:
        """In billions a second, for calls that each do `work` operations or bytes."""
        return {engine.name: ratio(work, self.ms(engine.name), 1e-6) for engine in engines}

    def speedup(self, name: str, rivals: Iterable[Engine]) -> float | None:
        """The speed of `name` over that of the fastest rival."""
        times = filter(None, (self.ms(rival.name) for rival in rivals))
        return ratio(min(times, default=None), self.ms(name))

    def spread(self, name: str) -> float | None:
        """How far apart the fastest and slowest rounds were, in percent of the median."""
        turns = self.turns.get(name)
        return 100 * (max(turns) - min(turns)) / median(turns) if turns else None


@contextmanager
def attempt(report: Report, engine: Named, subject: str) -> Iterator[None]:
    """Records a failure in the block, so that it costs only its own figures."""
    try:
        yield
    except subprocess.CalledProcessError as error:
        reason = error.stderr.strip() or f"exit status {error.returncode}"
        report.fail(engine.name, subject, reason)
    except Exception as error:
        report.fail(engine.name, subject, str(error))


def check(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    error = relative_error(actual, expected)
    if error >= TOLERANCE:
        raise ValueError(f"its results differ from ONNX Runtime's by {error:.2g} of the largest")
    return error


def contest(
    report: Report,
    workload: Workload,
    engines: Sequence[Engine],
    threads: int,
    schedule: Schedule,
    *,
    inputs: list[Array] | None = None,
) -> Outcome:
    """`inputs` replace the workload's own."""
    inputs = inputs or workload.load_inputs()
    oracle = OnnxRuntime()
    reference = oracle.load(workload.onnx, threads)(inputs)
    expected = reference()

    outcome = Outcome()
    calls: dict[str, Call] = {}
    for engine in engines:
        with attempt(report, engine, workload.name):
            if engine.name == oracle.name:
                call = reference
            else:
                call = engine.load(engine.prepare(workload), threads)(inputs)
            outcome.errors[engine.name] = check(call(), expected)
            calls[engine.name] = call
    outcome.turns = take_turns(calls, schedule)
    settle()
    return outcome
