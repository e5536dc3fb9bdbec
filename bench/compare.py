"""Tells which differences between two runs of the suite are changes, and which are noise.

Each of our turns is divided by the control's turn in the same round, which takes out what the
machine did to both. The change is the median over all pairs of an old and a new round, and its
interval comes from the ranks of those pairs (Hodges and Lehmann), so spoiled rounds move neither.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from statistics import NormalDist, median

from bench.results import CONTROL, ModuleResult, Outcome, Results, RunResult, Status, Table

CONFIDENCE = 0.95
# With fewer, even rounds that do not overlap at all are too likely by chance.
FEWEST_ROUNDS = 5
# Where threads wait longer for a core, equal runs have differed by half.
MOST_WAITING = 0.15


class Verdict(Enum):
    """The worst come first."""

    FAILS = "fails now"
    SLOWER = "slower"
    LARGER = "larger"
    UNCLEAR = "too noisy to tell"
    ABSENT = "not measured now"
    FASTER = "faster"
    SMALLER = "smaller"
    NEW = "new"
    SAME = "same"

    @property
    def is_regression(self) -> bool:
        return self in (Verdict.FAILS, Verdict.SLOWER, Verdict.LARGER)


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Verdict
    # New over old, less 1.
    change: float | None = None
    detail: str = ""


def _logarithms(run: RunResult, *, over_control: bool) -> list[float]:
    ours, control = run.latency(), run.latency(CONTROL) if over_control else None
    turns = ours.turns if ours else ()
    return [
        math.log(a / b)
        for a, b in zip(turns, control.turns if control else [1] * len(turns), strict=False)
    ]


def shift(old: list[float], new: list[float]) -> tuple[float, float, float]:
    """How far `new` lies above `old`: the least that is likely, the estimate, and the most."""
    gaps = sorted(b - a for a in old for b in new)
    deviation = math.sqrt(len(gaps) * (len(old) + len(new) + 1) / 12)
    rank = max(0, int((len(gaps) - 1) / 2 - NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * deviation))
    return gaps[rank], median(gaps), gaps[-1 - rank]


def _latency(old: RunResult, new: RunResult, threshold: float, same_control: bool) -> Finding:
    over_control = same_control and bool(old.latency(CONTROL) and new.latency(CONTROL))
    before, after = (_logarithms(run, over_control=over_control) for run in (old, new))
    least, estimate, most = shift(before, after)
    waiting = max(old.waiting, new.waiting)
    bound = math.log1p(threshold)
    if min(len(before), len(after)) < FEWEST_ROUNDS or waiting > MOST_WAITING:
        verdict = Verdict.UNCLEAR
    # Rounds of one process share its luck with memory, so merely clearing zero is not enough.
    elif estimate > bound and least > bound / 2:
        verdict = Verdict.SLOWER
    elif estimate < -bound and most < -bound / 2:
        verdict = Verdict.FASTER
    else:
        verdict = Verdict.SAME if max(most, -least) < 2 * bound else Verdict.UNCLEAR
    interval = f"{math.expm1(least):+.1%} to {math.expm1(most):+.1%}"
    times = " ms, then ".join(f"{1e3 * (run.seconds() or 0):.4g}" for run in (old, new))
    detail = f"{interval}{', with no control' * (not over_control)}; {times} ms"
    detail += f"; threads waited {waiting:.0%} of the time for a core" * (waiting > MOST_WAITING)
    return Finding(new.title, verdict, math.expm1(estimate), detail)


def _size(old: ModuleResult, new: ModuleResult, threshold: float) -> Finding:
    before, after = (sum(module.size_bytes.values()) for module in (old, new))
    change = after / max(before, 1) - 1
    verdict = Verdict.LARGER if change > 0 else Verdict.SMALLER
    detail = f"{before} bytes and {old.launches} launches, then {after} and {new.launches}"
    return Finding(
        f"the module of {new.title}",
        verdict if abs(change) > threshold else Verdict.SAME,
        change,
        detail,
    )


def _findings(old: Results, new: Results, threshold: float) -> Iterator[Finding]:
    same_control = old.versions.get("ONNX Runtime") == new.versions.get("ONNX Runtime")
    earlier: dict[str, Outcome] = {**old.runs, **old.modules, **old.studies}
    later: dict[str, Outcome] = {**new.runs, **new.modules, **new.studies}
    for key, either in (earlier | later).items():
        before, after = earlier.get(key), later.get(key)
        worked = before and before.status is Status.OK
        if (
            after
            and after.status is Status.FAILED
            and not (before and before.status is Status.FAILED)
        ):
            yield Finding(after.title, Verdict.FAILS, detail=after.reason)
        elif not after or after.status is not Status.OK:
            if worked:
                yield Finding(either.title, Verdict.ABSENT, detail=after.reason if after else "")
        elif not worked:
            yield Finding(after.title, Verdict.NEW)
        elif isinstance(before, ModuleResult) and isinstance(after, ModuleResult):
            yield _size(before, after, threshold)
        elif (
            isinstance(before, RunResult)
            and isinstance(after, RunResult)
            and before.latency()
            and after.latency()
        ):
            yield _latency(before, after, threshold, same_control)
        elif isinstance(after, RunResult):
            yield Finding(after.title, Verdict.SAME, detail="still right")


def compare(old: Results, new: Results, threshold: float) -> list[Finding]:
    return sorted(
        _findings(old, new, threshold), key=lambda each: list(Verdict).index(each.verdict)
    )


def table_of(findings: list[Finding]) -> Table:
    table = Table("Changes")
    for each in findings:
        change = None if each.change is None else f"{each.change:+.1%}"
        table.rows.append(
            {
                "Benchmark": each.subject,
                "Verdict": each.verdict.value,
                "Change": change,
                "Detail": each.detail,
            }
        )
    return table
