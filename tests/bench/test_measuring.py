"""The rules of checking, timing and comparing. Nothing here depends on how long anything takes."""

import math
import os

import numpy as np
import pytest

from bench.accuracy import relative_error, rms_error
from bench.compare import Verdict, compare
from bench.isolation import CrashError, isolated
from bench.paths import cached
from bench.results import CONTROL, OURS, Latency, ModuleResult, Results, RunResult, Status, Timing
from bench.timing import Schedule, take_turns


def test_error_is_relative_to_each_results_largest_value():
    expected = [np.array([1.0, -100.0]), np.array([0.5])]
    assert relative_error([np.array([2.0, -100.0]), np.array([0.5])], expected) == 0.01
    assert relative_error([np.array([2.0, -100.0]), np.array([1.0])], expected) == 1


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        (np.uint8([99]), np.uint8([100]), 0.01),
        (np.array([True, False]), np.array([True, True]), 1),
        (np.int64([50000]), np.int64([50001]), math.inf),
        (np.zeros(2), np.zeros(2), 0),
        (np.zeros(0), np.zeros(0), 0),
        (np.array([-math.inf, 3]), np.array([-math.inf, 2]), 0.5),
        (np.array([0.0]), np.array([-math.inf]), math.inf),
        (np.array([math.nan]), np.ones(1), math.inf),
        (np.ones((1, 1)), np.ones(1), math.inf),
        (np.ones(1, np.float32), np.ones(1), math.inf),
    ],
)
def test_error_of_unusual_results(actual, expected, error):
    assert relative_error([actual], [expected]) == pytest.approx(error)


def test_rms_error():
    assert rms_error([np.int8([3, 3])], [np.int8([3, 4])]) == pytest.approx(0.2)
    assert rms_error([], [np.ones(1)]) == math.inf


def test_each_round_starts_with_another_contestant():
    order = []
    turns = {name: lambda seconds, name=name: order.append(name) or 1.0 for name in "abc"}
    take_turns(turns, Schedule(seconds=0, rounds=3))
    assert "".join(order) == "abc" + "abcbcacab"


def test_an_interrupted_export_leaves_nothing(tmp_path):
    def interrupt(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(tmp_path / "model", interrupt)
    assert list(tmp_path.iterdir()) == []
    cached(tmp_path / "model", lambda folder: (folder / "whole").touch())
    assert (cached(tmp_path / "model", interrupt) / "whole").exists()


def test_a_crash_stays_in_its_process():
    with pytest.raises(CrashError, match="exit status 3"):
        isolated(os._exit, 3)


def results_with(status=Status.OK, **turns):
    run = RunResult(
        "id", "name", "module", "model", "host", "inline", "host", "default", status=status
    )
    for key, times in turns.items():
        run.timings[key] = Timing(key, key not in (OURS, CONTROL), latency=Latency.of(list(times)))
    return Results({}, {}, "", runs={"id": run})


def test_speedup_is_over_the_faster_peer():
    [run] = results_with(tensmith=[2, 2, 50], control=[1], slow=[8], fast=[3]).runs.values()
    assert (run.speedup(), run.speedup(["slow"]), run.speedup(["absent"])) == (1.5, 4, None)


def on_a_shared_machine(random, slowdown=1.0, rounds=40):
    """Its speed differs by 20% between runs and drifts within one, and some turns are spoiled."""
    speed = np.exp(random.normal(0, 0.2) + random.normal(0, 0.05, rounds).cumsum())

    def turns(seconds):
        spoiled = np.where(random.random(rounds) < 0.08, 2, 1)
        return seconds * speed * spoiled * np.exp(random.normal(0, 0.02, rounds))

    return results_with(tensmith=turns(0.01 * slowdown), control=turns(0.001))


@pytest.mark.parametrize(
    ("slowdown", "verdict"), [(1, Verdict.SAME), (1.1, Verdict.SLOWER), (0.9, Verdict.FASTER)]
)
def test_a_change_of_a_tenth_is_told_from_drift(slowdown, verdict):
    random = np.random.default_rng(0)
    pairs = (
        (on_a_shared_machine(random), on_a_shared_machine(random, slowdown)) for _ in range(200)
    )
    verdicts = [compare(*pair, 0.05)[0].verdict for pair in pairs]
    assert set(verdicts) <= {verdict, Verdict.UNCLEAR} and verdicts.count(verdict) >= 196


@pytest.mark.parametrize("after", [[1.5, 1.5], [0.5, 0.8, 1.1, 1.6, 2.5, 3]])
def test_few_or_wild_rounds_prove_nothing(after):
    [finding] = compare(results_with(tensmith=[1] * 6), results_with(tensmith=after), 0.05)
    assert finding.verdict is Verdict.UNCLEAR


@pytest.mark.parametrize(("waiting", "verdict"), [(0.02, Verdict.SLOWER), (0.3, Verdict.UNCLEAR)])
def test_a_busy_machine_proves_nothing(waiting, verdict):
    old, new = results_with(tensmith=[1] * 9), results_with(tensmith=[1.2] * 9)
    new.runs["id"].waiting = waiting
    assert compare(old, new, 0.05)[0].verdict is verdict


def test_another_control_is_not_used():
    old, new = (results_with(tensmith=[1] * 9, control=[control] * 9) for control in (2, 1))
    new.versions["ONNX Runtime"] = "faster"
    assert compare(old, new, 0.05)[0].verdict is Verdict.SAME


def test_compare_exits_with_1_on_a_regression(suite, tmp_path):
    def sized(size):
        results = results_with(tensmith=[1] * 9)
        results.modules["m"] = ModuleResult("m", "m", "model", "host", size_bytes={"code": size})
        return results

    sized(100).save(tmp_path / "old.json")
    for new, status, said in [
        (sized(101), 0, "2 same"),
        (sized(120), 1, "1 larger"),
        (results_with(tensmith=[1.1] * 9), 1, "+10.0%"),
        (results_with(tensmith=[0.5] * 9), 0, "1 faster"),
        (results_with(Status.FAILED), 1, "1 fails now"),
        (results_with(Status.MISSING), 0, "2 not measured now"),
        (Results({}, {}, ""), 1, "no benchmark in common"),
    ]:
        new.save(tmp_path / "new.json")
        assert said in suite("compare", "old.json", "new.json", status=status)
    (tmp_path / "new.json").write_text('{"machine": []}')
    assert "new.json: machine: expected a table" in suite(
        "compare", "old.json", "new.json", status=1
    )
