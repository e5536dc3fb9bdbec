"""Builds small TFLite models, and checks them against LiteRT's reference kernels."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
import tensmith
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
REFERENCE = OpResolverType.BUILTIN_REF
OPTIMIZED = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
XNNPACK = OpResolverType.BUILTIN

# The ops whose options are not named after them.
OPTIONS = {
    "Pool2D": ["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"],
    "Conv3D": ["CONV_3D_TRANSPOSE"],
    "L2Norm": ["L2_NORMALIZATION"],
    "Random": ["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"],
    "Reducer": ["MEAN", "SUM", *(f"REDUCE_{x}" for x in ["ALL", "ANY", "MAX", "MIN", "PROD"])],
    "SequenceRNN": ["UNIDIRECTIONAL_SEQUENCE_RNN"],
}


def options_name(op):
    stem = next((name for name, ops in OPTIONS.items() if op in ops), op.replace("_", ""))
    names = [*vars(schema.BuiltinOptions), *vars(schema.BuiltinOptions2)]
    return next(name for name in names if name.lower() == f"{stem.lower()}options")


def type_number(dtype):
    """`dtype` is NumPy's, or the schema's name."""
    return getattr(schema.TensorType, dtype if isinstance(dtype, str) else dtype.__name__.upper())


@dataclass
class Q:
    """A quantized type."""

    dtype: type | str
    scale: object
    zero: object = 0
    axis: int = 0

    def parameters(self):
        parameters = schema.QuantizationParametersT()
        parameters.scale = np.atleast_1d(self.scale).astype(np.float32)
        parameters.zeroPoint = np.broadcast_to(self.zero, parameters.scale.shape).astype(np.int64)
        parameters.quantizedDimension = self.axis
        return parameters


@dataclass
class Tensor:
    index: int
    kind: object
    info: schema.TensorT


def litert(content, kernels=REFERENCE):
    interpreter = Interpreter(
        model_content=bytes(content), experimental_op_resolver_type=kernels, num_threads=1
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, inputs):
    details = interpreter.get_input_details()
    if any(tuple(d["shape"]) != x.shape for d, x in zip(details, inputs, strict=True)):
        for detail, x in zip(details, inputs, strict=True):
            interpreter.resize_tensor_input(detail["index"], x.shape)
        interpreter.allocate_tensors()
    for detail, x in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]


def as_pairs(x):
    """Complex numbers as Tensmith takes and gives them."""
    return np.stack([x.real, x.imag], -1) if np.iscomplexobj(x) else x


def call(model, inputs):
    results = model(*map(as_pairs, inputs))
    return list(results) if isinstance(results, tuple) else [results]


class Subgraph:
    def __init__(self, model):
        self.model = model
        self.index = len(model.proto.subgraphs)
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.feeds = []
        self.unused = []
        model.proto.subgraphs.append(self.graph)

    def tensor(self, kind, shape=(), name=None):
        info = schema.TensorT()
        info.name = name or f"t{len(self.graph.tensors)}"
        info.shape = list(shape)
        info.type = type_number(kind.dtype if isinstance(kind, Q) else kind)
        info.quantization = kind.parameters() if isinstance(kind, Q) else None
        self.graph.tensors.append(info)
        return Tensor(len(self.graph.tensors) - 1, kind, info)

    def parameter(self, kind, shape=()):
        tensor = self.tensor(kind, shape)
        self.graph.inputs.append(tensor.index)
        return tensor

    def input(self, values, kind=np.float32, dynamic=()):
        """`values` is an array, or a shape to fill at random."""
        values = self.model.array(values, kind)
        tensor = self.parameter(kind if isinstance(kind, Q) else values.dtype.type, values.shape)
        if dynamic:
            tensor.info.shapeSignature = [
                -1 if axis in dynamic else size for axis, size in enumerate(values.shape)
            ]
        self.feeds.append(values)
        return tensor

    def constant(self, values, kind=np.float32):
        values = self.model.array(values, kind)
        tensor = self.tensor(kind if isinstance(kind, Q) else values.dtype.type, values.shape)
        if isinstance(kind, Q) and kind.dtype == "INT4":
            nibbles = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
            values = nibbles[::2] | nibbles[1::2] << 4
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        tensor.info.buffer = len(self.model.proto.buffers)
        self.model.proto.buffers.append(buffer)
        return tensor

    def variable(self, shape, kind=np.float32):
        tensor = self.tensor(kind, shape)
        tensor.info.isVariable = True
        return tensor

    def _operand(self, operand):
        """Lists and ints are int32 constants, floats are float32 ones, and None is left out."""
        if operand is None:
            return -1
        if not isinstance(operand, Tensor):
            dtype = np.float32 if isinstance(operand, float) else np.int32
            operand = self.constant(np.asarray(operand, getattr(operand, "dtype", dtype)))
        if operand.index in self.unused:
            self.unused.remove(operand.index)
        return operand.index

    def op(self, name, /, *inputs, out=None, intermediates=(), custom=None, **options):
        """`out` is a type, by default that of the first input, or a list of them."""
        if out is None:
            out = next(x for x in inputs if isinstance(x, Tensor)).kind
        operator = schema.OperatorT()
        operator.opcodeIndex = self.model.opcode(name, custom is not None)
        operator.inputs = [self._operand(x) for x in inputs]
        operator.intermediates = [self.tensor(kind, [0]).index for kind in intermediates]
        operator.customOptions = custom and list(custom)
        label = f"{name.lower()}_{len(self.graph.operators)}"
        kinds = out if isinstance(out, list) else [out]
        results = [k if isinstance(k, Tensor) else self.tensor(k, name=label) for k in kinds]
        operator.outputs = [result.index for result in results]
        self.unused += operator.outputs
        if options:
            self._set_options(operator, options_name(name), options)
        self.graph.operators.append(operator)
        return results if isinstance(out, list) else results[0]

    @staticmethod
    def _set_options(operator, name, values):
        options = getattr(schema, f"{name}T")()
        for field, value in values.items():
            field = "fusedActivationFunction" if field == "activation" else field
            assert hasattr(options, field), f"{name} has no {field}"
            setattr(options, field, value.index if isinstance(value, Subgraph) else value)
        if hasattr(schema.BuiltinOptions, name):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            operator.builtinOptions = options
        else:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
            operator.builtinOptions2 = options

    def output(self, *tensors):
        self.graph.outputs += [self._operand(tensor) for tensor in tensors]


class Model(Subgraph):
    """Its first subgraph gives every result that nothing else uses."""

    def __init__(self, tool, folder):
        self.tool, self.folder = tool, folder
        self.random = np.random.default_rng(0)
        self.proto = schema.ModelT()
        self.proto.version = 3
        self.proto.subgraphs, self.proto.operatorCodes = [], []
        self.proto.buffers, self.proto.signatureDefs = [schema.BufferT()], []
        self.ops = []
        super().__init__(self)

    def subgraph(self):
        return Subgraph(self)

    def opcode(self, name, is_custom):
        if name not in self.ops:
            code = schema.OperatorCodeT()
            code.builtinCode = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            code.version = 2 if name == "BROADCAST_TO" else 1
            code.customCode = name if is_custom else None
            self.proto.operatorCodes.append(code)
            self.ops.append(name)
        return self.ops.index(name)

    def array(self, values, kind=np.float32):
        if not isinstance(values, tuple):
            return np.asarray(values)
        dtype = kind.dtype if isinstance(kind, Q) else kind
        if dtype == "INT4":
            return self.random.integers(-7, 8, values, np.int8)
        if dtype == np.bool_:
            return np.asarray(self.random.random(values) < 0.5)
        if not np.issubdtype(dtype, np.integer):
            return np.asarray(self.random.standard_normal(values), dtype)
        limit = min(np.iinfo(dtype).max, 40_000 if isinstance(kind, Q) else 100)
        return self.random.integers(max(np.iinfo(dtype).min, -limit), limit + 1, values, dtype)

    def signature(self, key, subgraph, inputs, outputs):
        """`inputs` and `outputs` are tensors by name."""

        def entries(tensors):
            for name, tensor in tensors.items():
                entry = schema.TensorMapT()
                entry.name, entry.tensorIndex = name, tensor.index
                yield entry

        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = key, subgraph.index
        signature.inputs, signature.outputs = list(entries(inputs)), list(entries(outputs))
        self.proto.signatureDefs.append(signature)

    def content(self):
        self.graph.outputs += self.unused
        self.unused = []
        builder = flatbuffers.Builder()
        builder.Finish(self.proto.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, content=None):
        path = self.folder / "model.tflite"
        path.write_bytes(self.content() if content is None else content)
        return path

    def load(self, *flags):
        return tensmith.load(self.tool.compile(self.save(), *flags), threads=1)

    def refusal(self, *flags, content=None):
        path = self.save(content)
        result = self.tool("compile", path, "-o", self.folder / "refused.tsm", *flags, status=1)
        return result.stderr

    def check(self, calls=None, steps=1, tolerance=2e-5, kernels=REFERENCE, exact=True):
        """Compares each of `calls`, which are lists of inputs, and by default the model's own.

        Quantized results are equal with --exact-integers, and otherwise within `steps`.
        """
        calls = calls or [self.feeds]
        interpreter = litert(self.content(), kernels)
        expected = [invoke(interpreter, inputs) for inputs in calls]
        outputs = [self.graph.tensors[index] for index in self.graph.outputs]
        is_quantized = any(t.quantization and not t.buffer for t in self.graph.tensors)
        failures = []
        for flags in [[], ["--exact-integers"]][: 1 + (is_quantized and exact)]:
            model = self.load(*flags)
            for inputs, wanted in zip(calls, expected, strict=True):
                for info, got, want in zip(outputs, call(model, inputs), wanted, strict=True):
                    slack = steps if info.quantization and not flags else 0
                    if problem := difference(got, as_pairs(want), slack, tolerance):
                        failures.append(f"{info.name} {' '.join(flags)}: {problem}")
        assert not failures, "\n".join(failures)


def difference(got, want, steps, tolerance):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"expected {want.dtype}{want.shape}, got {got.dtype}{got.shape}"
    if np.issubdtype(want.dtype, np.floating):
        wrong = ~np.isclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
    else:
        wrong = np.asarray(np.abs(got.astype(object) - want.astype(object)) > steps)
    if wrong.any():
        return f"{wrong.sum()} of {wrong.size} differ: {got[wrong][:5]} for {want[wrong][:5]}"
    return None
