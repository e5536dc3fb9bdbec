"""The benchmark's own logic. Nothing here depends on how long anything takes."""

import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest

from bench.__main__ import main
from bench.accuracy import relative_error
from bench.commands import speed
from bench.contest import Outcome, contest
from bench.engines.peers import PEERS, OnnxRuntime
from bench.models import catalog, synthetic
from bench.paths import cached
from bench.report import Report
from bench.timing import Schedule, take_turns

ONCE = Schedule(rounds=1, seconds=0)


def test_error_is_relative_to_each_results_largest_value():
    expected = [np.array([1.0, -100.0]), np.array([0.5])]
    assert relative_error([np.array([2.0, -100.0]), np.array([0.5])], expected) == 0.01
    assert relative_error([np.array([2.0, -100.0]), np.array([1.0])], expected) == 1


@pytest.mark.parametrize(
    "actual", [[np.array([math.nan])], [np.ones((1, 1))], [np.ones(1, np.float32)], []]
)
def test_nan_and_other_signatures_never_pass(actual):
    assert relative_error(actual, [np.ones(1)]) == math.inf


def test_each_round_starts_with_another_contestant():
    order = []
    calls = {name: lambda name=name: order.append(name) for name in "abc"}
    take_turns(calls, Schedule(rounds=3, seconds=0))
    assert "".join(order) == "abcbcacab"


def test_speedup_is_over_the_faster_peer():
    outcome = Outcome({"ours": [2, 2, 50], "ONNX Runtime": [8], "OpenVINO": [3]})
    assert outcome.speedup("ours", PEERS) == 1.5
    assert outcome.speedup("absent", PEERS) is None


def test_wrong_results_are_reported_and_not_timed():
    class Wrong(OnnxRuntime):
        name = "wrong"

        def load(self, file, threads):
            session = super().load(file, threads)
            return lambda inputs: session([1.01 * value for value in inputs])

    report = Report()
    with synthetic.matmul(3, 5, 7).saved() as workload:
        outcome = contest(report, workload, [Wrong(), OnnxRuntime()], 1, ONCE)
    assert list(outcome.turns) == ["ONNX Runtime"]
    assert [failure.engine for failure in report.failures] == ["wrong"]


def test_an_interrupted_export_leaves_nothing(tmp_path):
    def interrupt(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(tmp_path / "model", interrupt)
    assert list(tmp_path.iterdir()) == []
    cached(tmp_path / "model", lambda folder: (folder / "whole").touch())
    assert (cached(tmp_path / "model", interrupt) / "whole").exists()


def test_models_are_chosen_by_name_or_group():
    assert catalog.select("LSTM, core,minilm") == [*catalog.select("lstm"), *catalog.CORE]
    with pytest.raises(LookupError, match="'resnet'; try core"):
        catalog.select("resnet")


@pytest.fixture
def report():
    report = Report()
    table = report.table(speed.TITLE)
    for model, speedup in [("a<b", 0.5), ("c", 8.0), ("failed", None)]:
        table.add({"model": model, "threads": 1, "speedup": speedup})
    report.summarize(table, "speedup")
    return report


def test_summary_says_how_many_rows_it_covers(report):
    [summary] = json.loads(report.json())["tables"][1]["rows"]
    assert summary["measured"] == "2 of 3"
    assert summary["geometric mean"] == pytest.approx(2)
    assert "| failed |       1 |       - |" in report.markdown()


def test_chart_shows_each_speedup(report, tmp_path):
    (tmp_path / "results.json").write_text(report.json())
    assert main(["chart", str(tmp_path / "results.json"), str(tmp_path / "chart.svg")]) == 0
    labels = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"a<b", "0.50", "c", "8.00"} <= labels
