"""Programs with collectives, and what each rank must get."""

from pathlib import Path

import ml_dtypes
import numpy as np

from tests.ranks.jobs import Case

PROGRAMS = Path(__file__).with_name("programs")
TYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i32": np.int32,
    "ui32": np.uint32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}


def from_jax(tensmith, name, ranks, suffix=".jaxexport", folder=PROGRAMS):
    """One that make_programs.py has made."""
    with np.load(folder / f"{name}{ranks}.npz") as file:
        inputs, outputs = (
            list(zip(*(file[key] for key in file if key.startswith(role)), strict=True))
            for role in ("input", "output")
        )
    module = tensmith.compile(folder / f"{name}{ranks}{suffix}")
    tolerance = 1e-5 if name in ("training", "transformer") else 0
    return Case(name + suffix, module, inputs, outputs, tolerance=tolerance)


def dense(rows):
    return f"dense<{rows}> : tensor<{len(rows)}x{len(rows[0])}xi64>"


def region(op, element):
    scalar = f"tensor<{element}>"
    return f"""({{ ^bb0(%a: {scalar}, %b: {scalar}):
        %c = stablehlo.{op} %a, %b : {scalar}
        stablehlo.return %c : {scalar} }})"""


class Writer:
    """Builds one function, with a result for each op, and NumPy's results beside it."""

    def __init__(self, ranks):
        self.ranks, self.random = ranks, np.random.default_rng(ranks)
        self.arguments, self.lines, self.types, self.inputs, self.outputs = [], [], [], [], []

    def values(self, element, *shape):
        """For each rank. They are small whole numbers, so that any order of a sum is exact."""
        return self.random.integers(-20, 20, (self.ranks, *shape)).astype(TYPES[element])

    def add(self, text, inputs, outputs, given=None):
        """`text` computes `%y` of type RESULT from `%x` of type OPERAND."""
        n, outputs = len(self.lines), np.array(outputs)
        operand, result = given or type_of(inputs[0]), given or type_of(outputs[0])
        self.arguments.append(f"%x{n}: {operand}")
        self.types.append(result)
        text = text.replace("%x", f"%x{n}").replace("%y", f"%y{n}")
        self.lines.append(text.replace("OPERAND", operand).replace("RESULT", result))
        self.inputs.append(inputs)
        self.outputs.append(outputs)

    def op(self, name, attributes, inputs, outputs, body="", given=None):
        text = f'%y = "stablehlo.{name}"(%x) {body} {{{attributes}}} : (OPERAND) -> RESULT'
        self.add(text, inputs, outputs, given)

    def text(self):
        results, types = ", ".join(f"%y{n}" for n in range(len(self.lines))), ", ".join(self.types)
        return "\n".join(
            [
                f"module attributes {{mhlo.num_replicas = {self.ranks} : i32}} {{",
                f"func.func @main({', '.join(self.arguments)}) -> ({types}) {{",
                *self.lines,
                f"return {results} : {types} }} }}",
            ]
        )

    def case(self, tensmith, name):
        Path(f"{name}.mlir").write_text(self.text())
        inputs, outputs = (list(zip(*own, strict=True)) for own in (self.inputs, self.outputs))
        return Case(name, tensmith.compile(f"{name}.mlir"), inputs, outputs)


def type_of(array):
    [element] = (name for name, dtype in TYPES.items() if dtype == array.dtype)
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{element}>"


def transfers(tensmith, ranks):
    """Every collective, in forms that need no kernel. The groups are in reverse order."""
    w, order = Writer(ranks), list(range(ranks))[::-1]
    groups = f"replica_groups = {dense([order])}"
    for element in "f32", "f32", "f64", "f16", "bf16", "i32", "ui32", "i64":
        x = w.values(element, 2, 3)
        w.op("all_reduce", groups, x, [x.sum(0, x.dtype)] * ranks, region("add", element))
    # Too large to be merged, or to be sent before it is asked for.
    x = w.values("f32", 70_000)
    w.op("all_reduce", groups, x, [x.sum(0)] * ranks, region("add", "f32"))
    ring = f"source_target_pairs = {dense([[n, (n + 1) % ranks] for n in range(ranks)])}"
    w.op("collective_permute", ring, x, np.roll(x, 1, 0))
    channel = "channel_handle = #stablehlo.channel_handle<handle = 0, type = 1>"
    message = f"""%y_start = stablehlo.create_token : !stablehlo.token
        %y_sent = "stablehlo.send"(%x, %y_start) {{{channel}, {ring}}}
            : (OPERAND, !stablehlo.token) -> !stablehlo.token
        %y, %y_end = "stablehlo.recv"(%y_sent) {{{channel}, {ring}}}
            : (!stablehlo.token) -> (RESULT, !stablehlo.token)"""
    w.add(message, x, np.roll(x, 1, 0))

    x = w.values("i32", 2 * ranks, 3)
    pieces = np.split(x.sum(0, x.dtype), ranks)[::-1]
    w.op("reduce_scatter", f"{groups}, scatter_dimension = 0", x, pieces, region("add", "i32"))
    x = w.values("i8", ranks, 3)
    w.op("all_gather", f"{groups}, all_gather_dim = 0", x, [np.concatenate(x[order])] * ranks)
    axes = f"split_dimension = 0, concat_dimension = 0, split_count = {ranks}"
    w.op("all_to_all", f"{groups}, {axes}", x, x[order].swapaxes(0, 1)[order])
    w.op("collective_broadcast", groups, x, [x[-1]] * ranks)
    return w.case(tensmith, "transfers")


def corners(tensmith, ranks):
    """What MPI's own reductions get wrong or lack, and ranks that are left out."""
    w = Writer(ranks)
    groups = f"replica_groups = {dense([list(range(ranks))])}"

    def reduce(op, element, x, combined, given=None):
        w.op("all_reduce", groups, x, [combined] * ranks, region(op, element), given)

    x = w.values("f32", 5)
    x[np.arange(ranks), np.arange(ranks)] = np.nan
    reduce("maximum", "f32", x, x.max(0))
    x = w.values("i8", 67) * 6
    reduce("add", "i8", x, x.sum(0, x.dtype))
    x = w.values("i32", 7) > 0
    reduce("or", "i1", x, x.any(0))
    x = w.values("f32", 3, 2)
    product = x.view("F").prod(0).view("f")
    reduce("multiply", "complex<f32>", x, product, "tensor<3xcomplex<f32>>")
    x = w.values("i64")
    reduce("subtract", "i64", x, x[0] - x[1:].sum())
    x = w.values("f32", 0, 2)
    reduce("add", "f32", x, x[0])
    x = w.values("f32", 9)
    reduce("add", "f32", x, x.sum(0), "tensor<?xf32>")
    x = w.values("f32", ranks, 2 * ranks)
    least = np.split(x.min(0), ranks, 1)
    w.op("reduce_scatter", f"{groups}, scatter_dimension = 1", x, least, region("minimum", "f32"))

    x, zeros = w.values("f32", 3), [np.zeros(3, "f")]
    pair = f"source_target_pairs = {dense([[1, 0]])}"
    w.op("collective_permute", pair, x, [x[1]] + zeros * (ranks - 1))
    alone = f"replica_groups = {dense([[1]])}"
    w.op("collective_broadcast", alone, x, [*zeros, x[1]] + zeros * (ranks - 2))
    w.add("%y = stablehlo.replica_id : RESULT", x, np.arange(ranks, dtype="I"))
    return w.case(tensmith, "corners")


def every_case(tensmith, ranks):
    names = "training", "transformer", "collectives", "around"
    written = [transfers(tensmith, ranks), corners(tensmith, ranks)]
    return written + [from_jax(tensmith, name, ranks) for name in names]
