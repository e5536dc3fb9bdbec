"""The node tests of the onnx package that Tensmith must refuse, by reason."""

from fnmatch import fnmatch

from onnx import TensorProto

OPS = {
    "training": "Adagrad Adam Momentum NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    "random numbers": "Bernoulli RandomUniformLike",
    "text and image files": "ImageDecoder RegexFullMatch StringConcat StringNormalizer StringSplit "
    "TfIdfVectorizer",
    "signals": "BlackmanWindow DFT HammingWindow HannWindow MelWeightMatrix STFT",
    "detection and warping": "AffineGrid Col2Im DeformConv MaxUnpool NonMaxSuppression RoiAlign",
    "optionals and sequences": "Optional OptionalGetElement OptionalHasElement SequenceMap",
    "packed integers": "DequantizePacked Pack Unpack",
    "sequence models": "CausalConvWithState FlexAttention GroupedMatMul LinearAttention",
    "others": "Det LogCumSumExp Unique",
}

SUPPORTED_TYPES = (
    "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"
)

# What the error says, and the names of the cases.
FORMS = {
    "training mode is not supported": ["batchnorm_*_training_mode", "training_dropout*"],
    "tf_crop_and_resize": ["resize_tf_crop_and_resize*"],
    'mode "cubic" is not supported': ["gridsample_bicubic*"],
    "batched form of opset 8": ["scan_sum"],
    "shape changes between iterations": ["loop11"],
    "branches give results of different types or ranks": ["affine_grid_3d_align_corners_expanded"],
    'reduction "mean" is not supported': ["scatter_elements_mean*", "scatternd_mean*"],
    "as wide as ui8, got i1": ["bitcast_bool_to_uint8"],
    "opset 1 is not supported": ["not_?d"],
}

# Inputs that must be known at compile time. A case that passes one as an input of the model is
# refused as it stands, and must pass once every input but the first is a constant.
CONSTANT_INPUTS = {
    "Cum*": [1],
    "Dropout": [2],
    "Pad": [3],
    "Reduce*": [1],
    "Resize": [2],
    "Slice": [3, 4],
    "Squeeze": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}
NEED_CONSTANT_SIZES = ["resize_*_not_larger", "resize_*_not_smaller", "split_to_sequence_1"]


def matches(case, patterns):
    return any(fnmatch(case.name, f"test_{pattern}") for pattern in patterns)


def needs_constants(case):
    graph = case.model.graph
    given = {value.name for value in graph.input[1:] if is_nonempty(value)}
    return matches(case, NEED_CONSTANT_SIZES) or any(
        name in given and position in positions
        for node in graph.node
        for op, positions in CONSTANT_INPUTS.items()
        if fnmatch(node.op_type, op)
        for position, name in enumerate(node.input)
    )


def is_nonempty(value):
    return all(dim.dim_value for dim in value.type.tensor_type.shape.dim)


def op_types(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from op_types(attribute.g)


def expected_refusal(case):
    """A pattern for the error, or None if the case must pass."""
    graph = case.model.graph
    if missing := set(op_types(graph)) & set(" ".join(OPS.values()).split()):
        return rf"ops that are not supported:(?s:.*)\b{min(missing)}: node"
    types = [value.type for value in (*graph.input, *graph.output)]
    if not all(kind.HasField("tensor_type") for kind in types):
        return "is not a tensor|got a sequence"
    names = {TensorProto.DataType.Name(kind.tensor_type.elem_type) for kind in types}
    if names - set(SUPPORTED_TYPES.split()):
        return "has element type .*, which is not supported"
    return next((error for error, patterns in FORMS.items() if matches(case, patterns)), None)
