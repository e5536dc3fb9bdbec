"""The node tests of the onnx package. Each passes, or is refused for a reason that is listed."""

import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from expected_refusals import expected_refusal, matches, needs_constants
from onnx import numpy_helper
from onnx.backend.test.case import node as generators
from onnx.backend.test.runner import Runner

from tests.graphs import BF16

FAMILIES = [module.name for module in pkgutil.iter_modules(generators.__path__)]
CASES_IN_A_SAMPLE = 2
# Absolute tolerances for cases that ask for more than their ops can give when each rounds.
LOOSER = {
    "logsoftmax_small_log_probability_*_expanded*": 1e-4,
    "attention_*fp16_expanded": 1e-3,
    "geglu_tanh*": 1e-6,
}
# It counts taps beyond the padding. ONNX Runtime and the other cases of the op do not.
DISPUTED = ["averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"]
_cases = {}


def cases_of(family):
    """Importing a family's module makes its cases. Making all of them takes ten seconds."""
    if family not in _cases:
        start = len(generators._NodeTestCases)
        with warnings.catch_warnings(action="ignore"):
            importlib.import_module(f"{generators.__name__}.{family}")
        _cases[family] = [c for c in generators._NodeTestCases[start:] if not matches(c, DISPUTED)]
    return _cases[family]


def arrays(values):
    return [
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
        for value in values
    ]


def assert_refused(tensmith, model, pattern):
    error = tensmith("inspect", tensmith.path(model), status=1).stderr
    assert re.search(pattern, error), error


def with_constants(model, inputs):
    result = onnx.ModelProto.FromString(model.SerializeToString())
    for declared, array in list(zip(model.graph.input, inputs, strict=True))[1:]:
        result.graph.initializer.append(numpy_helper.from_array(array, declared.name))
    return result, inputs[:1]


def check(tensmith, case):
    model, ((inputs, expected),) = case.model, case.data_sets
    pattern = expected_refusal(case)
    if needs_constants(case):
        assert_refused(tensmith, model, f"known at compile time|{pattern}")
        model, inputs = with_constants(model, arrays(inputs))
    if pattern:
        assert_refused(tensmith, model, pattern)
        return
    actual = [
        a.view(BF16) if a.dtype.kind == "V" else a for a in tensmith.run(model, arrays(inputs))
    ]
    atol = next((LOOSER[name] for name in LOOSER if matches(case, [name])), case.atol)
    Runner.assert_similar_outputs(arrays(expected), actual, case.rtol, atol)


def check_all(tensmith, cases):
    failures = []
    for case in cases:
        try:
            check(tensmith, case)
        except AssertionError as error:
            failures.append(f"{case.name}: {error}")
    assert not failures, "\n\n".join(failures)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sample(tensmith, family):
    cases = [c for c in cases_of(family) if "_expanded" not in c.name and not expected_refusal(c)]
    check_all(tensmith, cases[:: -(-len(cases) // CASES_IN_A_SAMPLE) or 1])


@pytest.mark.full
@pytest.mark.parametrize("family", FAMILIES)
def test_every_case(tensmith, family):
    check_all(tensmith, cases_of(family))
