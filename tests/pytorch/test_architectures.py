"""Whole models against eager PyTorch."""

import pytest

pytestmark = pytest.mark.full
torch = pytest.importorskip("torch")

import tensmith

from tests.pytorch.architectures import ARCHITECTURES, build
from tests.pytorch.eager import assert_agree

TOLERANCE = 1e-4


@torch.no_grad()
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_through_the_back_end(name):
    torch.compiler.reset()
    model, inputs = build(name)
    expected = model(**inputs)
    compiled = torch.compile(model, backend="tensmith", fullgraph=True)
    assert_agree(compiled(**inputs), expected, TOLERANCE)


@torch.no_grad()
@pytest.mark.parametrize("name", ["resnet", "bert", "llama"])
def test_exported_with_dynamic_shapes(name):
    model, inputs = build(name)
    axes = (0, 2, 3) if name == "resnet" else (0, 1)
    shapes = {key: dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for key in inputs}
    compiled = tensmith.compile(torch.export.export(model, (), inputs, dynamic_shapes=shapes))
    cropped = {key: x[1:, ..., :-3].contiguous() for key, x in inputs.items()}
    for given in inputs, cropped:
        assert_agree(compiled(given), model(**given), TOLERANCE)


def test_greedy_decoding_with_a_growing_cache():
    torch.compiler.reset()
    model, inputs = build("llama")
    options = {"max_new_tokens": 6, "min_new_tokens": 6, "do_sample": False, "use_cache": True}
    expected = model.generate(inputs["input_ids"], **options)
    model.forward = torch.compile(model.forward, backend="tensmith", fullgraph=True)
    with torch.inference_mode():
        assert_agree(model.generate(inputs["input_ids"], **options), expected)
