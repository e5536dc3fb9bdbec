"""The node tests of the onnx package, through its own runner and `tensmith.onnx_backend`."""

import os
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch

import onnxruntime
import onnxruntime.backend
import pytest
from disputed_cases import DISPUTED
from expected_refusals import REFUSALS
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests
from tensmith import CompileError, onnx_backend

SAMPLE_STRIDE = 23


def matches(name, patterns):
    return any(fnmatch(name, f"test_{pattern}") for pattern in patterns.split())


def node_cases(backend):
    """By name, a function that runs a case on the CPU."""
    with warnings.catch_warnings(action="ignore"):
        suite = BackendTest(backend).test_cases["OnnxBackendNodeModelTest"]
    names = unittest.defaultTestLoader.getTestCaseNames(suite)
    return {n.removesuffix("_cpu"): getattr(suite(n), n) for n in names if n.endswith("_cpu")}


def failure_of(case):
    try:
        case()
    except Exception as error:
        return error
    return None


@pytest.fixture(scope="module")
def backend(pytestconfig):
    class Backend(onnx_backend.Backend):
        @classmethod
        def prepare(cls, model, device="CPU", **kwargs):
            target = pytestconfig.getoption("target") or "cpu"
            return super().prepare(model, device, target=target, cache=None, threads=1, **kwargs)

    return Backend


@pytest.fixture(scope="module")
def cases(backend):
    return node_cases(backend)


def outcome_of(name, case):
    """Either "passed", "refused" or "disputed", or else what went wrong."""
    error = failure_of(case)
    expected = next((text for text, names in REFUSALS.items() if matches(name, names)), None)
    if expected:
        is_refused = isinstance(error, CompileError) and expected in str(error)
        return "refused" if is_refused else f"{name} must be refused with {expected!r}: {error}"
    if error and any(matches(name, names) for names in DISPUTED):
        return "disputed"
    return f"{name}: {error}" if error else "passed"


def check_all(cases):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(outcome_of, cases, cases.values()))
    failures = [outcome for outcome in outcomes if outcome.startswith("test_")]
    assert not failures, "\n\n".join(failures)
    return outcomes


def test_a_sample(cases):
    assert "passed" in check_all(dict(list(cases.items())[::SAMPLE_STRIDE]))


@pytest.mark.parametrize(("names", "check"), DISPUTED.items(), ids=list(DISPUTED))
@pytest.mark.usefixtures("cases")
def test_disputed_cases_follow_the_specification(backend, names, check):
    found = [case for case in load_model_tests(kind="node") if matches(case.name, names)]
    assert found
    for case in found:
        ((inputs, expected),) = case.data_sets
        results = backend.prepare(case.model).run(inputs)
        assert [(r.shape, r.dtype) for r in results] == [(e.shape, e.dtype) for e in expected]
        check(case.model, inputs, results, expected)


@pytest.mark.full
def test_at_least_as_many_pass_as_with_onnx_runtime(cases, capsys, monkeypatch):
    outcomes = check_all(cases)
    onnxruntime.set_default_logger_severity(4)
    peer = onnxruntime.backend.backend.OnnxRuntimeBackend
    monkeypatch.setattr(peer, "allowReleasedOpsetsOnly", False)
    passed = {name for name, case in node_cases(peer).items() if failure_of(case) is None}
    theirs = len(passed)
    counts = {kind: outcomes.count(kind) for kind in ("passed", "refused", "disputed")}
    with capsys.disabled():
        print(f"\nOf {len(cases)} node tests, Tensmith: {counts}; ONNX Runtime passed {theirs}")
    assert counts["passed"] >= theirs
    disputed = {name for name, kind in zip(cases, outcomes, strict=True) if kind == "disputed"}
    assert not disputed & passed
