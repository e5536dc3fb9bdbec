"""Writes small ONNX models as expressions, and checks Tensmith's results against an oracle's.

x = g.input("batch", 8)
g.check(g.Relu(x @ g.weight(8, 3) + 1.0), batch=[1, 5])
"""

import itertools
import math

import ml_dtypes
import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from bench.engines.c_api import Context
from tests.fenced import call_fenced

BF16 = np.dtype(ml_dtypes.bfloat16)
END = np.iinfo(np.int64).max

# The largest difference allowed, as a share of the largest expected value.
TOLERANCES = {"float64": 1e-12, "float32": 5e-5, "float16": 4e-3, "bfloat16": 3e-2}


def code(dtype):
    """The number that ONNX has for an element type."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def type_of(parameter):
    if not isinstance(parameter, tuple):
        return parameter
    return helper.make_tensor_type_proto(code(parameter[0]), parameter[1])


def assert_close(actual, expected, tolerance=None, context=""):
    """Shapes, types, integers, NaN and infinities must be the same."""
    for n, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        where = f"result {n} {context}"
        if theirs.dtype == BF16 and ours.dtype.kind == "V":
            ours = ours.view(BF16)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), where
        if theirs.dtype.name not in TOLERANCES:
            np.testing.assert_array_equal(ours, theirs, err_msg=where)
            continue
        share = TOLERANCES[theirs.dtype.name] if tolerance is None else tolerance
        with np.errstate(invalid="ignore"):  # For signalling NaNs.
            ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * largest, err_msg=where)


def _turns(sizes):
    return [dict(zip(sizes, turn, strict=True)) for turn in zip(*sizes.values(), strict=True)]


def _operator(op):
    def forward(self, other):
        return getattr(self.graph, op)(self, other)

    def reflected(self, other):
        return getattr(self.graph, op)(other, self)

    return forward, reflected


class Value:
    __array_ufunc__ = None  # So that `array @ value` comes here.

    def __init__(self, graph, name):
        self.graph, self.name = graph, name

    __add__, __radd__ = _operator("Add")
    __sub__, __rsub__ = _operator("Sub")
    __mul__, __rmul__ = _operator("Mul")
    __truediv__, __rtruediv__ = _operator("Div")
    __matmul__, __rmatmul__ = _operator("MatMul")


class Graph:
    """Each ONNX op is a method, with its attributes as keywords and `outputs=N` for several.

    An operand is a Value, None, or a constant: an array, ints for int64, or floats for `dtype`.
    """

    def __init__(self, tensmith, oracle):
        self.tensmith, self.oracle = tensmith, oracle
        self.opset = 23
        self.dtype = np.float32
        self.random = np.random.default_rng(0)
        self._nodes, self._inputs, self._initializers = [], [], []
        self._serial = itertools.count()
        self._constants = {}

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)

        def add_node(*operands, outputs=None, **attributes):
            results = [self._value(op.lower()) for _ in range(outputs or 1)]
            inputs = [self._name_of(operand) for operand in operands]
            self._nodes.append(
                helper.make_node(op, inputs, [r.name for r in results], **attributes)
            )
            return results if outputs else results[0]

        return add_node

    def array(self, *shape, dtype=None):
        """Normal floats, integers over their type's range, or even odds of true."""
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < 0.5)
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return self.random.standard_normal(shape).astype(dtype)

    def weight(self, *shape):
        """Scaled so that a product with it keeps values near 1."""
        depth = math.prod(shape[1:]) if len(shape) > 2 else math.prod(shape[:1])
        return np.asarray(self.array(*shape) / math.sqrt(max(depth, 1))).astype(self.dtype)

    def input(self, *shape, dtype=None, fill=None):
        """A string is a symbolic size. `fill(shape)` makes the elements for each call."""
        dtype = np.dtype(dtype or self.dtype)
        value = self._value("x")
        fill = fill or (lambda sizes: self.array(*sizes, dtype=dtype))
        self._inputs.append((value.name, dtype, shape, fill))
        return value

    def given(self, *calls, dtype=None):
        """An input with these values, one for each call in turn."""
        arrays = [np.asarray(call, dtype) for call in calls]
        turns = itertools.cycle(arrays)
        return self.input(*arrays[0].shape, dtype=arrays[0].dtype, fill=lambda _: next(turns))

    def indices(self, *shape, low=0, high):
        return self.input(*shape, dtype=np.int64, fill=lambda s: self.random.integers(low, high, s))

    def dim(self, x, axis):
        """One size of `x`, as a vector."""
        return self.Gather(self.Shape(x), [axis])

    def shape(self, *sizes):
        return self.Concat(*([size] if isinstance(size, int) else size for size in sizes), axis=0)

    def subgraph(self, build, *parameters):
        """For If, Loop and Scan. A parameter is `(dtype, shape)` or a TypeProto.

        `build` returns the results.
        """
        outer, self._nodes = self._nodes, []
        arguments = [self._value("argument") for _ in parameters]
        results = [self.Identity(result) for result in build(*arguments)]
        nodes, self._nodes = self._nodes, outer
        inputs = [
            helper.make_value_info(argument.name, type_of(parameter))
            for argument, parameter in zip(arguments, parameters, strict=True)
        ]
        return helper.make_graph(nodes, "inner", inputs, self._declare(results))

    def model(self, *results):
        inputs = [helper.make_tensor_value_info(n, code(t), s) for n, t, s, _ in self._inputs]
        graph = helper.make_graph(
            self._nodes, "main", inputs, self._declare(results), self._initializers
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)

    def kernels(self, *results):
        """The kind of each distinct kernel, such as "contract"."""
        names = self.tensmith.inspect(self.model(*results))["kernels"]
        return [name.rpartition("_")[0] for name in names]

    def model_file(self, *results):
        return self.tensmith.path(self.model(*results))

    def feeds(self, **sizes):
        return {
            name: np.asarray(fill([sizes.get(size, size) for size in shape]), dtype)
            for name, dtype, shape, fill in self._inputs
        }

    def check(self, *results, calls=1, tolerance=None, reference=False, **sizes):
        """Compiles once and calls once for each position in the lists of `sizes`.

        The oracle is ONNX Runtime, or with `reference` the onnx package's evaluator.
        """
        model = self.model(*results)
        turns = _turns(sizes) or [{}] * calls
        program = self.tensmith.compile(model) if len(turns) > 1 else model
        for turn in turns:
            feeds = self.feeds(**turn)
            if reference:
                expected = [np.asarray(r) for r in ReferenceEvaluator(model).run(None, feeds)]
            else:
                expected = self.oracle(model, feeds)
            actual = self.tensmith.run(program, feeds, outputs=len(results))
            assert_close(actual, expected, tolerance, f"at {turn}")

    def check_fenced(self, *results, tolerance=None, threads=3, **sizes):
        """Like `check`, with every call on one context and on buffers that have no slack."""
        if self.tensmith.machine:
            return self.check(*results, tolerance=tolerance, **sizes)
        model = self.model(*results)
        context = Context(self.tensmith.compile(model), self.tensmith.device, threads)
        for turn, at_end in itertools.product(_turns(sizes) or [{}], (True, False)):
            feeds = self.feeds(**turn)
            expected = self.oracle(model, feeds)
            actual = call_fenced(context, feeds.values(), expected, at_end)
            assert_close(actual, expected, tolerance, f"at {turn}")

    def run(self, *results, **sizes):
        return self.tensmith.run(self.model(*results), self.feeds(**sizes))

    def _value(self, stem):
        return Value(self, f"{stem}{next(self._serial)}")

    @staticmethod
    def _declare(results):
        return [helper.make_empty_tensor_value_info(result.name) for result in results]

    def _name_of(self, operand):
        if operand is None or isinstance(operand, Value):
            return operand.name if operand else ""
        # One array is one initializer. The entry keeps the array alive, and so its id unique.
        if id(operand) not in self._constants:
            array = np.asarray(operand)
            if not isinstance(operand, np.ndarray | np.generic) and array.dtype.kind == "f":
                array = array.astype(self.dtype)
            name = self._value("constant").name
            self._initializers.append(numpy_helper.from_array(array, name))
            if not isinstance(operand, np.ndarray):
                return name
            self._constants[id(operand)] = (name, operand)
        return self._constants[id(operand)][0]
