"""Compares compiled PyTorch programs with eager ones."""

import numpy as np
import tensmith
import torch
from torch.utils._pytree import tree_leaves


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def as_array(x):
    if isinstance(x, torch.Tensor):
        return (x.float() if x.dtype == torch.bfloat16 else x).detach().numpy()
    x = np.asarray(x)
    return x.astype(np.float32) if x.dtype.name == "bfloat16" else x


def assert_agree(actual, expected, tolerance=1e-5, labels=None):
    """The error is relative to the largest finite element of each result."""
    pairs = list(zip(tree_leaves(actual), tree_leaves(expected), strict=True))
    assert pairs
    for n, (got, wanted) in enumerate(pairs):
        got, wanted, label = as_array(got), as_array(wanted), labels[n] if labels else f"result {n}"
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), label
        if wanted.dtype.kind == "f":
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, 0, tolerance * scale, err_msg=label)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=label)


def compile_function(function, inputs, dynamic_shapes=None):
    shapes = dynamic_shapes and (dynamic_shapes,)
    return tensmith.compile(torch.export.export(Wrapped(function), inputs, dynamic_shapes=shapes))
