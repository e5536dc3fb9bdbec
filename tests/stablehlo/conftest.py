import itertools

import numpy as np
import pytest

TYPE_NAMES = {"complex64": "complex<f32>", "complex128": "complex<f64>", "bool": "i1"}


def type_of(array):
    name = array.dtype.name
    element = TYPE_NAMES.get(name) or name.replace("float", "f").replace("int", "i")
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{element}>"


def as_parts(array):
    """Outside a program, a complex tensor has a last axis for its two parts."""
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


@pytest.fixture
def program(tmp_path):
    """`program(text)` gives the path of a new file."""
    serial = itertools.count()

    def write(text):
        path = tmp_path / f"program{next(serial)}.mlir"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def agree(tensmith, program):
    """Runs cases of (op, attributes, inputs, expected results) as one program, and compares."""

    def run(cases, **tolerance):
        inputs, expected, results, lines = [], [], [], []
        for number, (op, attributes, operands, wanted) in enumerate(cases):
            names = [f"%x{len(inputs) + n}" for n in range(len(operands))]
            lines.append(
                f'%r{number}:{len(wanted)} = "{op}"({", ".join(names)}) {{{attributes}}} : '
                f"({', '.join(map(type_of, operands))}) -> ({', '.join(map(type_of, wanted))})"
            )
            inputs += operands
            expected += [(f"{op} {attributes}", array) for array in wanted]
            results += [f"%r{number}#{n}" for n in range(len(wanted))]
        arguments = ", ".join(f"%x{n}: {type_of(x)}" for n, x in enumerate(inputs))
        types = ", ".join(type_of(array) for _, array in expected)
        lines.append(f"return {', '.join(results)} : {types}")
        path = program("\n".join([f"func.func @main({arguments}) -> ({types}) {{", *lines, "}"]))
        actual = tensmith.run(path, [as_parts(x) for x in inputs], outputs=len(expected))
        for got, (case, wanted) in zip(actual, expected, strict=True):
            np.testing.assert_allclose(got, as_parts(wanted), err_msg=case, **tolerance)

    return run
