import json
import re
from pathlib import Path

QUICK = "--benchmark_min_time=3x"


def test_reports_in_google_benchmarks_json(tensmith, dense):
    flags = ["--benchmark_format=JSON", "--benchmark_repetitions=2", "--benchmark_out=out.json"]
    printed = tensmith("benchmark", dense, QUICK, "--threads=2", *flags).stdout
    for report in (json.loads(printed), json.loads(Path("out.json").read_text())):
        assert report["context"]["threads"] == "2"
        first, second, *aggregates = report["benchmarks"]
        assert first["name"].endswith("/real_time")
        assert (second["iterations"], second["time_unit"]) == (3, "ms")
        assert "median" in [row["aggregate_name"] for row in aggregates]


def test_inputs_of_no_fixed_shape_must_be_given(tensmith, add_sub):
    assert "b: {n}x2xf32" in tensmith("benchmark", add_sub, "--input=1x2xf32", status=1).stderr
    shapes = ["--shape=a=8x2", "--shape=b=8x2"]
    assert "BM_" in tensmith("benchmark", add_sub, *shapes, "--benchmark_min_time=0.001s").stdout


def test_a_wrong_result_is_not_timed(tensmith, dense):
    printed = tensmith("benchmark", dense, "--expected-output=4x16xf32=-1", status=1).stdout
    assert "[FAILED]" in printed and "BM_" not in printed


def test_profile_lists_launches_and_kinds(tensmith, dense):
    printed = tensmith("benchmark", dense, QUICK, "--threads=1", "--profile").stdout
    assert re.search(r"Ceilings on 1 thread: [\d.]+ GFLOP/s .* [\d.]+ GB/s", printed)
    assert re.search(r"contract_\d+ .*%.*projection", printed)
    assert re.search(r"1 +contract +[\d.]+ +[\d.]+%", printed)
    assert re.search(r"all +[\d.]+ +100.0%", printed)


def test_trace_nests_launches_in_calls(tensmith, dense):
    tensmith("benchmark", dense, QUICK, "--trace=trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    calls = [event for event in events if event["cat"] == "call"]
    products = [event for event in events if event["name"].startswith("contract")]
    assert len(calls) == 3
    for call, product in zip(calls, products, strict=True):
        assert call["ts"] <= product["ts"] <= call["ts"] + call["dur"]
        assert "projection" in product["args"]["nodes"]
        assert product["args"]["flops"] >= 2 * 4 * 32 * 16
