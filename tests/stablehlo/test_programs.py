"""Self-checking programs, entry points, and what the user is told when something is wrong."""

from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.mlir")), ids=lambda path: path.stem)
def test_program(tensmith, path):
    result = tensmith("check", path, status=None)
    assert result.returncode == 0, result.stdout + result.stderr


def checking(line):
    return f"""func.func @main() {{
      %x = stablehlo.constant dense<[1.0, 0x7FC00000]> : tensor<2xf32>
      %y = stablehlo.constant dense<[1.0000005, 0x7FC00000]> : tensor<2xf32>
      {line}
      return
    }}"""


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("check.expect_eq %x, %x : tensor<2xf32>", ":4:7: check.expect_eq: at [1], expected nan"),
        ("check.expect_almost_eq %x, %y, tolerance = 1.0e-7 : tensor<2xf32>", "1 of 2 elements"),
        ("check.expect_close %x, %y, max_ulp_difference = 3 : tensor<2xf32>", "at [0]"),
        ("check.expect_eq_const %x, dense<1.0> : tensor<3xf32>", "expected 3xf32, got 2xf32"),
        ("", "the file has no check"),
    ],
)
def test_check_fails(tensmith, mlir, line, part):
    good = mlir.write(checking("check.expect_close %x, %y, max_ulp_difference = 4 : tensor<2xf32>"))
    report = tensmith("check", mlir.write(checking(line)), good, status=1).stdout
    assert part in report and "1 of 2 files passed" in report


@pytest.mark.parametrize("end", ["\r\n", "\r"])
@pytest.mark.parametrize("op", ["stablehlo.add", "arith.addi"])
def test_any_line_end_closes_a_comment(tensmith, mlir, op, end):
    lines = [
        "// Doubles.",
        "func.func @main(%x: tensor<i32>) -> tensor<i32> { // Here.",
        f"%y = {op} %x, %x : tensor<i32>",
        "return %y : tensor<i32> }",
    ]
    assert tensmith.run(mlir.write(end.join(lines)), [np.int32(21)]) == [42]


ENTRY_POINTS = """
func.func @iota_sum(%n: tensor<i32>) -> tensor<i32> {
  %shape = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i32>) -> tensor<2xi32>
  %iota = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi32>) -> tensor<?x?xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %sum = stablehlo.reduce(%iota init: %zero) applies stablehlo.add across dimensions = [0, 1]
      : (tensor<?x?xi32>, tensor<i32>) -> tensor<i32>
  return %sum : tensor<i32>
}
func.func public @pairs(%x: tensor<?xf32> loc("x")) -> tensor<?x2xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %rest = stablehlo.remainder %n, %two : tensor<i32>
  %even = stablehlo.compare EQ, %rest, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%even, %n) {error_message = "{0} is odd"}
      : (tensor<i1>, tensor<i32>) -> ()
  %half = stablehlo.divide %n, %two : tensor<i32>
  %rows = stablehlo.reshape %half : (tensor<i32>) -> tensor<1xi32>
  %columns = stablehlo.reshape %two : (tensor<i32>) -> tensor<1xi32>
  %shape = stablehlo.concatenate %rows, %columns, dim = 0
      : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %y = stablehlo.dynamic_reshape %x, %shape : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
"""


def test_entry_points_with_dynamic_shapes(tensmith, mlir):
    path = mlir.write(ENTRY_POINTS)
    module = tensmith.compile(path)
    assert tensmith.run(module, [np.int32(5)], "--function=iota_sum") == [50]
    x = np.arange(6, dtype=np.float32)
    [pairs] = tensmith.run(module, {"x": x}, "--function=pairs")
    np.testing.assert_array_equal(pairs, x.reshape(3, 2))
    odd = tensmith("run", module, "--function=pairs", "--input=5xf32", status=1)
    assert "5 is odd" in odd.stderr
    assert "4x2xf32" in tensmith("inspect", path, "--shape=x=8").stdout
    assert "7 is odd" in tensmith("inspect", path, "--shape=x=7", status=1).stderr


@pytest.mark.parametrize(
    ("op", "part"),
    [
        ("stablehlo.add %x, %z : T", ":2:24: %z is not defined"),
        ("stablehlo.add %x %x : T", "types for 0"),
        ("stablehlo.add %x : T", ":2:1: stablehlo.add: expected 2 operands, got 1"),
        ("stablehlo.abs %x : tensor<3x2xf32>", "must have shape 3x2, got shape 2x3"),
        ("stablehlo.abs %x : tensor<2x3xi32>", "the result is f32, but is declared as i32"),
        ("stablehlo.abs %x : tensor<2x3xf128>", "type `f128` is not supported"),
        ("stablehlo.transpose %x, dims = [0, 0] : T", "axis 0 is repeated in `permutation`"),
        ("stablehlo.slice %x [0:2, 1:9] : T", "cannot slice [1:9:1] from a dimension of 3"),
        ("stablehlo.dot %x, %x : T", "contracting dimensions must match, got 3 and 2"),
        ("stablehlo.constant dense<[1.0]> : T", "needs 6 elements, got 1"),
        ("stablehlo.constant dense<1.0e999> : tensor<f4E2M1FN>", "does not fit in f4E2M1FN"),
        ("stablehlo.constant dense_resource<__elided__> : T", "without eliding"),
        ("stablehlo.custom_call @mine(%x) : (T) -> T", ":2:1: @mine is not supported"),
        ("call @main(%x) : (T) -> T", "recursive"),
        ("stablehlo.constant dense<" + "[" * 9999 + "]" * 9999 + "> : T", "nested more than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_gets_one_located_line(tensmith, mlir, op, part):
    text = f"func.func @main(%x: T) -> T {{\n%y = {op}\nreturn %y : T\n}}"
    path = mlir.write(text.replace(" T", " tensor<2x3xf32>").replace("(T", "(tensor<2x3xf32>"))
    [line] = tensmith("inspect", path, status=1).stderr.splitlines()
    assert f"{path}:2:" in line and part in line


def damaged(body, rest=""):
    return f"""module attributes {{mhlo.num_partitions = 65536 : i32}} {{
      func.func @main(%x: tensor<2xf32>, %i: tensor<i32>, %z: tensor<2xcomplex<f32>>) {{
        %token = stablehlo.create_token : !stablehlo.token
        {body}
        return
      }}
    }}
    {rest}"""


def doubling(line):
    """Sixty of `line`, in which each {0} is the next one's {1}."""
    return "\n".join(line.format(n + 1, n) for n in range(60)) + "\n"


# By a part of the error.
DAMAGED = {
    "at least 1 operands, got 0": damaged(
        '"chlo.scan"() {operandSegmentSizes = array<i32: -1, 0>, dimension = 0} : () -> ()'
    ),
    "must work on tensors": damaged(
        """%y = "linalg.generic"() ({ ^bb0(%a: f32):
          "linalg.yield"(%a) : (f32) -> () }) : () -> tensor<f32>"""
    ),
    "a tensor of one element": damaged(
        """%y = "tensor.generate"() ({ ^bb0(%n: index):
          %size = "tensor.dim"(%token, %n) : () -> index
          "tensor.yield"(%size) : (index) -> () }) : () -> tensor<2xi64>"""
    ),
    "must give one complex<f32>": damaged(
        """%y = "tensor.generate"() ({ ^bb0(%n: index):
          "tensor.yield"(%n) : (index) -> () }) : () -> tensor<2xcomplex<f32>>"""
    ),
    "cannot mix real and complex": damaged(
        '"linalg.pack"(%z, %z, %i) {operandSegmentSizes = array<i32: 1, 1, 1, 0>} : () -> ()'
    ),
    "tied to what is not an operand": damaged(
        """%y = "flow.dispatch"() ({
          %one = stablehlo.constant dense<1> : tensor<i32>
          "hal.return"(%one, %one, %one) : () -> ()
        }) {workload = 0, arguments = 0, objects = [{path = "."}], layout = {constants = 0},
            ties = [3]} : () -> tensor<2xf32>"""
    ),
    "at most 1024 branches": damaged('"stablehlo.case"(%i) (' + "{}, " * 50000 + ") : () -> ()"),
    "at least 60001 regions": damaged(
        '"scf.index_switch"(%i) {cases = dense<0> : tensor<60000xi64>} : () -> ()'
    ),
    "types and attributes expand": damaged(
        "", "!t0 = f32\n" + doubling("!t{0} = tuple<!t{1}, !t{1}>")
    ),
    "attributes expand to too many": damaged("", "#a0 = 1\n" + doubling("#a{0} = [#a{1}, #a{1}]")),
    "at most 65536 members": damaged(
        "%v0 = torch.constant.int 1\n"
        + doubling("%v{0} = torch.prim.ListConstruct %v{1}, %v{1} : () -> !torch.list<any>")
    ),
    "replica_groups has a process twice": damaged(
        '"stablehlo.all_reduce"(%x) {replica_groups = dense<0> : tensor<60000x1xi64>} : () -> ()'
    ),
    # These have one wrong `add`, and must not take long to reach it.
    "expected 2 operands, got 1": damaged(
        """%few = stablehlo.constant sparse<[[5], [7]], [1.0, 2.0]> : tensor<200000000xf32>
        %none = stablehlo.constant dense<> : tensor<1099511627776x0xi32>
        %both = stablehlo.concatenate %none, %none, dim = 1 : tensor<1099511627776x0xi32>
        %y = stablehlo.add %x : tensor<2xf32>"""
    ),
    "expected 2 operands, got 3": damaged(
        """%who = stablehlo.partition_id : tensor<ui32>
        %y = stablehlo.add %x, %x, %x : tensor<2xf32>
        call @f60(%x) : () -> ()""",
        "func.func private @f0(%x: tensor<2xf32>) { return }\n"
        + doubling(
            """func.func private @f{0}(%x: tensor<2xf32>) {{
              call @f{1}(%x) : () -> ()
              call @f{1}(%x) : () -> ()
              return
            }}"""
        ),
    ),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_program_is_refused(tensmith, mlir, name):
    [line] = tensmith("inspect", mlir.write(DAMAGED[name]), status=1).stderr.splitlines()
    assert name in line


def test_a_shape_that_is_bound_in_a_branch(tensmith, mlir):
    text = """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>, %i: tensor<i32>) -> !T {
      %n = torch.symbolic_int "n" {min_val = 0} : !torch.int
      torch.bind_symbolic_shape %x, [%n], affine_map<()[s0] -> (s0)> : !T
      "stablehlo.case"(%i) ({
        torch.bind_symbolic_shape %y, [%n], affine_map<()[s0] -> (s0)> : !T
        stablehlo.return
      }, { stablehlo.return }) : (tensor<i32>) -> ()
      return %y : !T
    }"""
    x = np.float32([1, 2])
    [y] = tensmith.run(mlir.write(text.replace("!T", "tensor<?xf32>")), [x, -x, np.int32(0)])
    np.testing.assert_array_equal(y, -x)


# jax.export.export(jax.jit(lambda x: lax.top_k(jnp.cumsum(x, 1), 2)))(x: f32[batch, 3]).serialize()
EXPORTED = PROGRAMS / "top_sums.jaxexport"


def test_a_serialized_jax_export(tensmith):
    x = np.float32([[1, 2, -5], [3, -1, 4]])
    values, positions = tensmith.run(EXPORTED, [x], outputs=2)
    assert (values.tolist(), positions.tolist()) == ([[3, 1], [6, 3]], [[1, 0], [2, 0]])


def test_bytecode_that_is_cut_short(tensmith, tmp_path):
    whole = EXPORTED.read_bytes()
    start = whole.index(b"ML\xefR")
    for size in (4, 40, 400):
        (tmp_path / "cut").write_bytes(whole[start : start + size])
        assert "cut short" in tensmith("inspect", tmp_path / "cut", status=1).stderr
