"""Writes a functional ATen graph in MLIR's torch dialect. Weights are only named there."""

import contextlib
import math
import operator
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from tensmith._errors import CompileError

_ELEMENTS = {
    torch.bool: "i1",
    torch.uint8: "ui8",
    torch.int8: "si8",
    torch.int16: "si16",
    torch.int32: "si32",
    torch.int64: "si64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}

# Python's functions on sizes. A `{}` is the operands' type.
_ON_NUMBERS = {
    operator.add: "add.{}",
    operator.sub: "sub.{}",
    operator.mul: "mul.{}",
    operator.truediv: "div.{}",
    operator.floordiv: "floordiv.{}",
    operator.mod: "remainder.{}",
    operator.pow: "pow.{}",
    operator.neg: "neg.{}",
    operator.eq: "eq.{}",
    operator.ne: "ne.{}",
    operator.lt: "lt.{}",
    operator.le: "le.{}",
    operator.gt: "gt.{}",
    operator.ge: "ge.{}",
    operator.and_: "__and__.bool",
    operator.or_: "__or__.bool",
    math.floor: "floor.float",
    math.ceil: "ceil.float",
    math.trunc: "Int.Scalar",
    torch.sym_int: "Int.Scalar",
    torch.sym_float: "Float.Scalar",
    torch.sym_not: "__not__",
    torch.sym_min: "sym_min",
    torch.sym_max: "sym_max",
    torch.sym_sqrt: "sqrt.int",
}
_INFIX = {"Add": " + ", "Mul": " * ", "FloorDiv": " floordiv ", "PythonMod": " mod "}


class Value(NamedTuple):
    name: str
    type: str


# For each function, the shapes that it fixes, by the arguments' names.
Functions = Mapping[str, Mapping[str, Sequence[int]]]


def name_of(op: object) -> str:
    """As the dialect spells an op of PyTorch's: `torch.aten.relu`."""
    return f"torch.{op}".removesuffix(".default")


def _quoted(text: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda c: b"\\%02X" % c[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'


def _source_line(node: Any) -> tuple[str, str] | None:
    """The innermost line that led to `node` and is not PyTorch's own, if there is one."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if Path(torch.__file__).parent not in Path(frame[0]).parents]
    return next(reversed(own or frames), None)


def _expression(size: Any) -> Any:
    """An integer, or else SymPy's expression."""
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_Integer else size.node.expr


def _affine(size: Any, symbols: list[Any]) -> str:
    """Adds to `symbols` those that it uses. Raises KeyError if no affine map can say it."""
    if isinstance(size, int) or size.is_Integer:
        return str(size)
    if size.is_Symbol:
        symbols += [] if size in symbols else [size]
        return f"s{symbols.index(size)}"
    return f"({_INFIX[type(size).__name__].join(_affine(part, symbols) for part in size.args)})"


def _element_of(tensor: Any) -> str:
    if tensor.dtype not in _ELEMENTS or tensor.layout != torch.strided:
        raise CompileError(f"a {tensor.layout} tensor of {tensor.dtype} is not supported")
    return _ELEMENTS[tensor.dtype]


def _type_of(example: Any) -> str:
    if isinstance(example, torch.Tensor):
        sizes = [size if isinstance(size, int) else "?" for size in map(_expression, example.shape)]
        return f"!torch.vtensor<[{','.join(map(str, sizes))}],{_element_of(example)}>"
    if isinstance(example, bool | torch.SymBool):
        return "!torch.bool"
    if isinstance(example, int | torch.SymInt):
        return "!torch.int"
    if isinstance(example, float | torch.SymFloat):
        return "!torch.float"
    return "!torch.none"


def _builtin_type_of(tensor: Any) -> str:
    return f"tensor<{''.join(f'{size}x' for size in tensor.shape)}{_element_of(tensor)}>"


def _operands_of(node: Any) -> list[Any]:
    """In the order of the op's schema, with its defaults."""
    schema = getattr(node.target, "_schema", None)
    rest = schema.arguments[len(node.args) :] if schema else []
    return [*node.args, *(node.kwargs.get(own.name, own.default_value) for own in rest)]


class Writer:
    """Takes the nodes of one graph in order, and then gives its module's text."""

    def __init__(self, ranges: dict[Any, Any]) -> None:
        self._ranges = ranges
        self._globals: list[str] = []
        self._arguments: dict[str, Value] = {}
        self._lines: list[str] = []
        # A node with several results has a list.
        self._values: dict[Any, Any] = {}
        self._constants: dict[str, Value] = {}
        self._symbols: dict[Any, Value] = {}
        self._overwritten: dict[Any, Value] = {}
        self._communicates = False

    def constant_input(self, node: Any, value: object) -> None:
        self._values[node] = self._operand(value)

    def argument(self, node: Any, is_overwritten: bool) -> None:
        example = node.meta["val"]
        value = Value(f"%arg{len(self._arguments)}", _type_of(example))
        if is_overwritten:
            value = self._overwritten[node] = Value(value.name, value.type.replace("vt", "t", 1))
        self._arguments[node.name] = value
        if is_overwritten or isinstance(example, torch.SymInt):
            op = "torch.copy.to_vtensor" if is_overwritten else "torch.aten.Int.Scalar"
            [value] = self._call(op, [value], [_type_of(example)])
        self._define(node, value, example)

    def weight(self, node: Any, name: str, is_mutable: bool, is_zeros: bool) -> None:
        example = node.meta["val"]
        builtin = _builtin_type_of(example)
        initial = "" if is_zeros else f" = #stream.parameter.named<{_quoted(name)}>"
        mutable = " mutable" if is_mutable else ""
        self._globals.append(f"util.global private{mutable} @{node.name}{initial} : {builtin}")
        loaded = self._assign(f"util.global.load @{node.name} : {builtin}", builtin)
        [value] = self._call("torch_c.from_builtin_tensor", [loaded], [_type_of(example)])
        self._values[node] = value

    def op(self, node: Any) -> None:
        if node.op == "get_attr":
            # A graph for an op of control flow, which the compiler will refuse by name.
            self._values[node] = self._operand(None)
        elif node.target is operator.getitem:
            self._values[node] = self._values[node.args[0]][node.args[1]]
        else:
            line = _source_line(node)
            try:
                self._write_op(node, f" loc({_quoted(line[0])}:{line[1]}:0)" if line else "")
            except CompileError as error:
                raise CompileError(f"{':'.join(line or [node.name])}: {error}") from None

    def update(self, placeholder: Any, contents: Any) -> None:
        """Leaves the value of the node `contents` in a mutable weight or argument."""
        value = self._values[contents]
        if target := self._overwritten.get(placeholder):
            self._lines.append(
                f"torch.overwrite.tensor.contents {value.name} overwrites {target.name}"
                f" : {value.type}, {target.type}"
            )
            return
        builtin = _builtin_type_of(placeholder.meta["val"])
        [stored] = self._call("torch_c.to_builtin_tensor", [value], [builtin])
        self._lines.append(f"util.global.store {stored.name}, @{placeholder.name} : {builtin}")

    def finish(self, results: Iterable[Any], functions: Functions) -> str:
        """Each function has the whole graph. They share the weights and the state."""
        values = [self._operand(result) for result in results if result is not None]
        names, types = (", ".join(value[n] for value in values) for n in range(2))
        tail = f"return {names} : {types}" if values else "return"
        lines = list(self._globals)
        for function, shapes in functions.items():
            arguments, casts = self._entry(shapes)
            head = f"func.func @{function}({', '.join(arguments)}) -> ({types}) {{"
            lines += [head, *casts, *self._lines, tail, "}"]
        if self._communicates and torch.distributed.is_initialized():
            ranks = torch.distributed.get_world_size()
            lines = [f"module attributes {{mhlo.num_replicas = {ranks} : i32}} {{", *lines, "}"]
        return "\n".join([*lines, ""])

    def _entry(self, shapes: Mapping[str, Sequence[int]]) -> tuple[list[str], list[str]]:
        """A function's arguments, and the casts of the fixed ones to the types that were traced."""
        arguments, casts = [], []
        for name, traced in self._arguments.items():
            given = traced
            if name in shapes:
                fixed = re.sub(r"\[.*]", str(list(shapes[name])), traced.type)
                given = Value(f"{traced.name}_fixed", fixed)
                casts.append(
                    f"{traced.name} = torch.tensor_static_info_cast {given.name}"
                    f" : {given.type} to {traced.type}"
                )
            arguments.append(f"{given.name}: {given.type} loc({_quoted(name)})")
        return arguments, casts

    def _write_op(self, node: Any, location: str) -> None:
        operands = [self._operand(given) for given in _operands_of(node)]
        if node.target in _ON_NUMBERS:
            kind = "float" if any(value.type == "!torch.float" for value in operands) else "int"
            op = f"torch.aten.{_ON_NUMBERS[node.target].format(kind)}"
        elif isinstance(node.target, torch._ops.OpOverload):
            op = name_of(node.target)
            self._communicates |= node.target.namespace == "_c10d_functional"
        else:
            op = f"torch.{node.target.__name__}"
        example = node.meta.get("val")
        if example is None:
            self._call(op, operands, [], location)
        elif not isinstance(example, list | tuple):
            self._define(node, self._call(op, operands, [_type_of(example)], location)[0], example)
        else:
            schema = getattr(node.target, "_schema", None)
            if schema and len(schema.returns) == 1:
                operands = self._call(op, operands, ["!torch.list<vtensor>"], location)
                op = "torch.prim.ListUnpack"
            self._values[node] = self._call(op, operands, list(map(_type_of, example)), location)
            for value, own in zip(self._values[node], example, strict=True):
                self._bind_shape(value, own)

    def _define(self, node: Any, value: Value, example: Any) -> None:
        self._values[node] = value
        self._bind_shape(value, example)

    def _bind_shape(self, value: Value, example: Any) -> None:
        if "?" not in value.type:
            return
        symbols: list[Any] = []
        with contextlib.suppress(KeyError):
            sizes = ", ".join(_affine(_expression(size), symbols) for size in example.shape)
            operands = ", ".join(self._symbol(symbol).name for symbol in symbols)
            names = ", ".join(f"s{n}" for n in range(len(symbols)))
            self._lines.append(
                f"torch.bind_symbolic_shape {value.name}, [{operands}], "
                f"affine_map<()[{names}] -> ({sizes})> : {value.type}"
            )

    def _symbol(self, symbol: Any) -> Value:
        if symbol not in self._symbols:
            known = self._ranges.get(symbol)
            bounds = {"min_val": known.lower, "max_val": known.upper} if known else {}
            given = ", ".join(
                f"{key} = {bound}"
                for key, bound in bounds.items()
                if re.fullmatch(r"\d{1,18}", str(bound))
            )
            text = f'torch.symbolic_int "{symbol}" {{{given}}} : !torch.int'
            self._symbols[symbol] = self._assign(text, "!torch.int")
        return self._symbols[symbol]

    def _operand(self, given: Any) -> Value:
        if isinstance(given, torch.fx.Node):
            value: Value = self._values[given]
            return value
        if isinstance(given, list | tuple):
            members = list(map(self._operand, given))
            return self._call("torch.prim.ListConstruct", members, ["!torch.list<any>"])[0]
        if isinstance(given, complex):
            raise CompileError("complex numbers are not supported")
        if isinstance(given, bool):
            text = f"bool {str(given).lower()}"
        elif isinstance(given, int):
            text = f"int {given}"
        elif isinstance(given, float):
            text = f"float 0x{struct.pack('>d', given).hex()}"
        elif isinstance(given, str):
            text = f"str {_quoted(given)}"
        else:
            # Also a dtype, which the result's type repeats, and a device or a layout.
            text = "none"
        if text not in self._constants:
            kind = text.split()[0]
            self._constants[text] = self._assign(f"torch.constant.{text}", f"!torch.{kind}")
        return self._constants[text]

    def _assign(self, text: str, type: str) -> Value:
        value = Value(f"%{len(self._lines)}", type)
        self._lines.append(f"{value.name} = {text}")
        return value

    def _call(
        self, op: str, operands: Sequence[Value], types: Sequence[str], location: str = ""
    ) -> list[Value]:
        results = [Value(f"%v{len(self._lines)}_{n}", type) for n, type in enumerate(types)]
        assignment = f"{', '.join(value.name for value in results)} = " if results else ""
        names, given = (", ".join(value[n] for value in operands) for n in range(2))
        self._lines.append(
            f"{assignment}torch.operator {_quoted(op)}({names})"
            f" : ({given}) -> ({', '.join(types)}){location}"
        )
        return results
