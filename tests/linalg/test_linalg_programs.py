"""Self-checking programs, the kernels that generic ops get, and what the user is told of faults."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.mlir")), ids=lambda path: path.stem)
def test_program(tensmith, path):
    result = tensmith("check", path, status=None)
    assert result.returncode == 0, result.stdout + result.stderr


def product(loops, maps, summed):
    maps = ", ".join(f"affine_map<({loops}) -> ({each})>" for each in maps)
    kinds = ", ".join(f'"{"reduction" if x in summed else "parallel"}"' for x in loops.split(", "))
    return f"""
      %r0 = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins(%x0, %x1 : !X0, !X1) outs(%x2 : !X2) {{
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %product = arith.mulf %b, %a : f32
        %more = arith.addf %product, %sum : f32
        linalg.yield %more : f32
      }} -> !R0"""


MATMUL = product("k, m, n", ["m, k", "n, k", "m, n"], "k")


def floats(*shapes):
    generator = np.random.default_rng(0)
    return [generator.standard_normal(shape).astype(np.float32) for shape in shapes]


def test_a_generic_matmul_gets_the_template(tensmith, mlir):
    a, b, c = inputs = floats((33, 70), (45, 70), (33, 45))
    path = mlir.check_body(MATMUL, inputs, [a @ b.T + c], atol=1e-4)
    assert "contract_" in tensmith("inspect", path).stdout


def test_a_generic_convolution_gets_the_template(tensmith, mlir):
    x, w, y = inputs = floats((21, 8), (3, 8, 20), (10, 20))
    expected = y + sum(x[tap : tap + 19 : 2] @ w[tap] for tap in range(3))
    body = product("x, f, t, c", ["2 * x + t, c", "t, c, f", "x, f"], "tc")
    path = mlir.check_body(body, inputs, [expected], atol=1e-4)
    assert "contract_" in tensmith("inspect", path).stdout


def test_bytecode(tensmith, mlir, tmp_path):
    a, b, c = inputs = floats((3, 7), (4, 7), (3, 4))
    text, bytecode = (
        mlir.check_body(MATMUL, inputs, [a @ b.T + c], atol=1e-5),
        tmp_path / "bytecode",
    )
    subprocess.run(["mlir-opt-22", "--emit-bytecode", text, "-o", bytecode], check=True)
    np.testing.assert_allclose(tensmith.run(bytecode, inputs)[0], a @ b.T + c, atol=1e-5)


def test_forall(mlir):
    [x] = floats((6, 4))
    body = """
      %r0 = scf.forall (%i, %j) = (0, 0) to (6, 4) step (2, 1) shared_outs(%all = %x0) -> !R0 {
        %part = tensor.extract_slice %x0[%i, %j] [2, 1] [1, 1] : !X0 to tensor<2x1xf32>
        %square = arith.mulf %part, %part : tensor<2x1xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %square into %all[%i, %j] [2, 1] [1, 1]
              : tensor<2x1xf32> into !R0
        }
      }"""
    mlir.check_body(body, [x], [x * x])


def test_complex_numbers(mlir):
    z, w = (a + 1j * b for a, b in np.reshape(floats(*[9] * 4), (2, 2, 9)))
    body = """
      %r0 = linalg.map ins(%x0, %x1 : !X0, !X1) outs(%x0 : !X0)
          (%z: complex<f32>, %w: complex<f32>, %old: complex<f32>) {
        %i = complex.constant [0.0 : f32, 1.0 : f32] : complex<f32>
        %turned = complex.mul %z, %i : complex<f32>
        %power = complex.exp %turned : complex<f32>
        %ratio = complex.div %power, %w : complex<f32>
        %angle = complex.angle %ratio : complex<f32>
        %size = complex.abs %ratio : complex<f32>
        %polar = complex.create %size, %angle : complex<f32>
        linalg.yield %polar : complex<f32>
      }"""
    ratio = np.exp(1j * z) / w
    mlir.check_body(body, [z, w], [abs(ratio) + 1j * np.angle(ratio)], rtol=1e-5, atol=1e-5)


def function(body):
    return f"!T = tensor<?xf32>\nfunc.func @main(%x: !T) -> !T {{\n{body}\nreturn %y : !T\n}}"


@pytest.mark.parametrize(
    ("body", "part"),
    [
        (
            "%part = tensor.extract_slice %x[2] [3] [1] : !T to tensor<3xf32>\n"
            "%y = tensor.cast %part : tensor<3xf32> to !T",
            "3 elements from 2 in steps of 1 do not fit in a dimension of 4",
        ),
        (
            "%y = linalg.conv_1d ins(%x, %x : !T, !T) outs(%x : !T) -> !T",
            "indices from 0 to 6 do not fit in a dimension of 4",
        ),
        (
            "%c0 = arith.constant 0 : index\n%first = tensor.extract %x[%c0] : !T\n"
            '%less = arith.cmpf olt, %first, %first : f32\ncf.assert %less, "not less"\n'
            "%y = arith.negf %x : !T",
            "not less",
        ),
    ],
    ids=["slice", "window", "assert"],
)
def test_a_fault_at_the_call(tensmith, mlir, body, part):
    module = tensmith.compile(mlir.write(function(body)))
    assert part in tensmith("run", module, "--input=4xf32", status=1).stderr


@pytest.mark.parametrize(
    ("op", "part"),
    [
        ("arith.negf %z : !T", "use of undeclared SSA value"),
        ("arith.addi %x, %x : !T", "operand #0 must be signless-integer-like"),
        ('"mine.op"(%x) : (!T) -> !T', ":3:6: mine.op is not supported"),
        ("util.global.load @none : !T", "global @none is not defined"),
        ("tosa.abs %x : (!T) -> tensor<*xf32>", "different type than prior uses"),
        (
            'tosa.custom %x {operator_name = "a", domain_name = "b", implementation_attrs = ""} '
            ": (!T) -> !T",
            "tosa.custom is not supported",
        ),
        ("arith.negf %x {a = " + "[" * 99999 + "} : !T", "nested more than"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_gets_one_located_line(tensmith, mlir, op, part):
    path = mlir.write(function(f"%y = {op}"))
    [line] = tensmith("inspect", path, status=1).stderr.splitlines()
    assert (f"{path}:3:" in line or f"{path}:4:" in line) and part in line
