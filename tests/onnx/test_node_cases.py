"""The node tests of the onnx package. Each passes, or is refused for a reason that is listed."""

import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from expected_refusals import expected_refusal, needs_constants
from onnx import numpy_helper
from onnx.backend.test.case import node as generators
from onnx.backend.test.runner import Runner

from tests.graphs import BF16

FAMILIES = [module.name for module in pkgutil.iter_modules(generators.__path__)]
CASES_IN_A_SAMPLE = 2
_cases = {}


def cases_of(family):
    """Importing a family's module makes its cases. Making all of them takes ten seconds."""
    if family not in _cases:
        start = len(generators._NodeTestCases)
        with warnings.catch_warnings(action="ignore"):
            importlib.import_module(f"{generators.__name__}.{family}")
        _cases[family] = generators._NodeTestCases[start:]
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
    Runner.assert_similar_outputs(arrays(expected), actual, case.rtol, case.atol)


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
