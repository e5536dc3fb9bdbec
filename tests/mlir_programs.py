"""Writes small MLIR programs around arrays, and compares their results."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

TYPE_NAMES = {"complex64": "complex<f32>", "complex128": "complex<f64>", "bool": "i1"}
DOCS = Path(__file__).resolve().parent.parent / "docs"


def element_of(array):
    name = array.dtype.name
    return TYPE_NAMES.get(name) or name.replace("float", "f").replace("int", "i")


def type_of(array, dynamic=0):
    """The first `dynamic` sizes are `?`."""
    sizes = "".join("?x" if n < dynamic else f"{size}x" for n, size in enumerate(array.shape))
    return f"tensor<{sizes}{element_of(array)}>"


def as_parts(array):
    """Outside a program, a complex tensor has a last axis for its two parts."""
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


def documented_ops(dialect):
    """The dialect's row of the manual's table, which a unit test holds to the importer's own."""
    [row] = re.findall(rf"^\| `{dialect}` \|(.*)", (DOCS / "tosa-and-linalg.md").read_text(), re.M)
    return {f"{dialect}.{name}" for name in re.findall(r"`([\w.]+)`", row)}


@dataclass
class Defined:
    """An operand that an op of the program gives."""

    op: str
    type: str


class Programs:
    def __init__(self, tool, folder):
        self._tool, self._folder, self._serial = tool, folder, itertools.count()

    def write(self, text):
        """Gives the path of a new file."""
        path = self._folder / f"program{next(self._serial)}.mlir"
        path.write_text(text)
        return path

    def check_body(self, body, inputs, expected, dynamic=0, labels=None, **tolerance):
        """`body` computes %r0, %r1, ... from %x0, %x1, ..., of types !R0, ... and !X0, ..."""
        aliases = [f"!X{n} = {type_of(x, dynamic)}" for n, x in enumerate(inputs)]
        aliases += [f"!R{n} = {type_of(x, dynamic)}" for n, x in enumerate(expected)]
        arguments = ", ".join(f"%x{n}: !X{n}" for n in range(len(inputs)))
        results = ", ".join(f"%r{n}" for n in range(len(expected)))
        types = results.replace("%r", "!R")
        lines = [
            f"func.func @main({arguments}) -> ({types}) {{",
            body,
            f"return {results} : {types}",
        ]
        path = self.write("\n".join([*aliases, *lines, "}"]))
        module = self._tool.compile(path) if self._tool.target else path
        actual = self._tool.run(module, [as_parts(x) for x in inputs], outputs=len(expected))
        for n, (got, wanted) in enumerate(zip(actual, map(as_parts, expected), strict=True)):
            label = labels[n] if labels else body
            assert got.shape == wanted.shape, label
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, err_msg=label, **tolerance)
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=label)
        return path

    def check_ops(self, cases, **options):
        """Runs cases of (op, attributes, operands, expected results) as one program."""
        inputs, expected, labels, lines = [], [], [], []
        for op, attributes, operands, wanted in cases:
            names, types = [], []
            for operand in operands:
                if isinstance(operand, Defined):
                    names.append(f"%c{len(lines)}")
                    types.append(operand.type)
                    lines.append(f"{names[-1]} = {operand.op} : () -> {operand.type}")
                else:
                    names.append(f"%x{len(inputs)}")
                    types.append(f"!X{len(inputs)}")
                    inputs.append(operand)
            results = ", ".join(f"%r{len(expected) + n}" for n in range(len(wanted)))
            lines.append(
                f'{results} = "{op}"({", ".join(names)}) {{{attributes}}} : '
                f"({', '.join(types)}) -> ({results.replace('%r', '!R')})"
            )
            expected += wanted
            labels += [f"{op} {attributes}"] * len(wanted)
        self.check_body("\n".join(lines), inputs, expected, labels=labels, **options)
