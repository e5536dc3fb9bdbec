"""Compiles machine-learning models, and runs them.

model = tensmith.compile("model.onnx")
y = model(x)
"""

from tensmith._cache import Cache
from tensmith._compile import compile
from tensmith._errors import CompileError, Error
from tensmith._model import Limits, Model, Quantization, TensorInfo, load, rank
from tensmith._native import version as _version

__all__ = [
    "Cache",
    "CompileError",
    "Error",
    "Limits",
    "Model",
    "Quantization",
    "TensorInfo",
    "compile",
    "load",
    "rank",
]
__version__ = _version
