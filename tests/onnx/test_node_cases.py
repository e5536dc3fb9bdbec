"""The node tests of the onnx package, through its own runner and `tensmith.onnx_backend`."""

import os
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch

import onnxruntime
import onnxruntime.backend
import pytest
from expected_refusals import REFUSALS
from onnx.backend.test import BackendTest
from tensmith import CompileError, onnx_backend

ANY = 1e30
# These cannot pass as they stand, and do not count as passed. They must pass with this tolerance.
EXCUSED = {
    # They expect the numbers of NumPy's generator, so only types and shapes can be compared.
    "bernoulli*": ANY,
    "training_dropout training_dropout_mask training_dropout_default*": ANY,
    # They expect the rounding errors of NumPy's transform, where the exact result is zero.
    "dft_inverse*": 1e-6,
    # Their graphs take log(1 + tiny) in two steps, which fails in ONNX's reference evaluator too.
    "logsoftmax_small_*_expanded logsoftmax_small_*_expanded_ver18": 1e-4,
    # Its graph rounds to float16 after each op, and two results end up two steps away.
    "attention_4d_causal_fp16_expanded": 1e-3,
    # It divides by taps beyond the padding, which PyTorch and ONNX Runtime do not count.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": ANY,
}
SAMPLE_STRIDE = 23


def matches(name, patterns):
    return any(fnmatch(name, f"test_{pattern}") for pattern in patterns.split())


def node_cases(backend):
    """By name, a function that runs a case on the CPU, and may be given another `atol`."""
    with warnings.catch_warnings(action="ignore"):
        suite = BackendTest(backend).test_cases["OnnxBackendNodeModelTest"]
    names = unittest.defaultTestLoader.getTestCaseNames(suite)
    return {n.removesuffix("_cpu"): getattr(suite(n), n) for n in names if n.endswith("_cpu")}


def failure_of(case, **tolerance):
    try:
        case(**tolerance)
    except Exception as error:
        return error
    return None


@pytest.fixture(scope="module")
def cases(pytestconfig):
    class Backend(onnx_backend.Backend):
        @classmethod
        def prepare(cls, model, device="CPU", **kwargs):
            target = pytestconfig.getoption("target") or "cpu"
            return super().prepare(model, device, target=target, cache=None, threads=1, **kwargs)

    return node_cases(Backend)


def outcome_of(name, case):
    """Either "passed", "refused" or "excused", or else what went wrong."""
    error = failure_of(case)
    expected = next((text for text, names in REFUSALS.items() if matches(name, names)), None)
    if expected:
        is_refused = isinstance(error, CompileError) and expected in str(error)
        return "refused" if is_refused else f"{name} must be refused with {expected!r}: {error}"
    for names, atol in EXCUSED.items():
        if matches(name, names):
            error = failure_of(case, atol=atol)
            return f"{name}: {error}" if error else "excused"
    return f"{name}: {error}" if error else "passed"


def check_all(cases):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(outcome_of, cases, cases.values()))
    failures = [outcome for outcome in outcomes if outcome.startswith("test_")]
    assert not failures, "\n\n".join(failures)
    return outcomes


def test_a_sample(cases):
    assert "passed" in check_all(dict(list(cases.items())[::SAMPLE_STRIDE]))


@pytest.mark.full
def test_at_least_as_many_pass_as_with_onnx_runtime(cases, capsys, monkeypatch):
    outcomes = check_all(cases)
    onnxruntime.set_default_logger_severity(4)
    peer = onnxruntime.backend.backend.OnnxRuntimeBackend
    monkeypatch.setattr(peer, "allowReleasedOpsetsOnly", False)
    theirs = sum(failure_of(case) is None for case in node_cases(peer).values())
    counts = {kind: outcomes.count(kind) for kind in ("passed", "refused", "excused")}
    with capsys.disabled():
        print(f"\nOf {len(cases)} node tests, Tensmith: {counts}; ONNX Runtime passed {theirs}")
    assert counts["passed"] >= theirs
