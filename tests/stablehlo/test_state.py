"""Globals, donated arguments and loops: what lasts between calls, and what is not copied."""

import ctypes

import numpy as np
import pytest

from bench.engines import c_api


class Calls:
    """Calls any of a module's functions in one context."""

    def __init__(self, module):
        self.api = c_api.library()
        self.module, self.device, self.context = handles = [ctypes.c_void_p() for _ in range(3)]
        module_out, device_out, context_out = map(ctypes.byref, handles)
        c_api._check("module_load_file", bytes(module), module_out)
        c_api._check("device_create", b"cpu-sync", ctypes.c_size_t(1), device_out)
        c_api._check("context_create", self.module, self.device, context_out)

    def __call__(self, name, inputs, outputs):
        """Writes the results into the arrays `outputs`."""
        function = ctypes.c_void_p()
        c_api._check("module_find_function", self.module, name.encode(), ctypes.byref(function))
        given = (c_api.Tensor * len(inputs))(
            *(
                c_api.Tensor(
                    c_api.TYPES.index(x.dtype),
                    x.ndim,
                    x.ctypes.shape_as(ctypes.c_int64),
                    x.ctypes.data,
                )
                for x in inputs
            )
        )
        results = (c_api.Output * len(outputs))(
            *(c_api.Output(y.ctypes.data, y.nbytes) for y in outputs)
        )
        counts = ctypes.c_size_t(len(inputs)), ctypes.c_size_t(len(outputs))
        c_api._check("context_invoke", self.context, function, given, counts[0], results, counts[1])
        return [y.tolist() for y in outputs]


def launches(module, *inputs):
    context = c_api.Context(module, "cpu-sync", 1)
    return len(context.launches(context([np.asarray(x) for x in inputs])))


COUNTERS = """
!T = tensor<2xi32>
ml_program.global private mutable @total(dense<[10, 20]> : !T) : !T
util.global private mutable @previous : !T
util.global private @step = dense<[1, 2]> : !T

util.initializer {
  %step = util.global.load @step : !T
  %negated = stablehlo.negate %step : !T
  util.global.store %negated, @previous : !T
  util.return
}

func.func @add(%x: !T) -> !T {
  %old = ml_program.global_load @total : !T
  %new = stablehlo.add %old, %x : !T
  ml_program.global_store @total = %new : !T
  return %old : !T
}

func.func @swap() -> (!T, !T) {
  %total = ml_program.global_load @total : !T
  %previous = util.global.load @previous : !T
  ml_program.global_store @total = %previous : !T
  util.global.store %total, @previous : !T
  return %total, %previous : !T, !T
}
"""


def test_globals_last_between_calls_of_one_context(tensmith, mlir):
    module = tensmith.compile(mlir.write(COUNTERS))
    x, a, b = np.int32([1, 3]), np.zeros(2, np.int32), np.zeros(2, np.int32)
    for call in (Calls(module), Calls(module)):
        assert call("add", [x], [a]) == [[10, 20]]
        assert call("add", [x], [a]) == [[11, 23]]
        assert call("swap", [], [a, b]) == [[12, 26], [-1, -2]]
        assert call("add", [x], [a]) == [[-1, -2]]
        assert call("swap", [], [a, b]) == [[0, 1], [12, 26]]


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (("mutable @total", "@total"), "global @total is not mutable"),
        (("@previous : !T\nutil", "@previous : tensor<?xi32>\nutil"), "must have a static shape"),
        (("= dense<[1, 2]>", "= #util.uninitialized"), "a constant in the file"),
    ],
)
def test_a_global_is_refused(tensmith, mlir, change, part):
    assert part in tensmith("inspect", mlir.write(COUNTERS.replace(*change)), status=1).stderr


CACHE = """
!Cache = tensor<4xf32>
func.func @main(%cache: !Cache {tf.aliasing_output = 1 : i32}, %entry: tensor<1xf32>,
                %at: tensor<i32>) -> (tensor<1xf32>, !Cache) {
  %old = stablehlo.dynamic_slice %cache, %at, sizes = [1] : (!Cache, tensor<i32>) -> tensor<1xf32>
  %new = stablehlo.dynamic_update_slice %cache, %entry, %at
      : (!Cache, tensor<1xf32>, tensor<i32>) -> !Cache
  return %old, %new : tensor<1xf32>, !Cache
}

func.func @rotate(%a: !Cache {jax.buffer_donor = true}, %b: !Cache {jax.buffer_donor = true})
    -> (!Cache, !Cache, !Cache) {
  %reversed = stablehlo.reverse %a, dims = [0] : !Cache
  return %b, %reversed, %a : !Cache, !Cache, !Cache
}
"""


def test_a_donated_argument_is_updated_in_place(tensmith, mlir):
    module = tensmith.compile(mlir.write(CACHE))
    call, cache, old = Calls(module), np.float32([1, 2, 3, 4]), np.zeros(1, np.float32)
    inputs = [cache, np.float32([9]), np.array(2, np.int32)]
    assert launches(module, *inputs) == 2, "the read and the write, and no copy"
    assert call("main", inputs, [old, np.zeros_like(cache)]) == [[3], [1, 2, 9, 4]]
    assert cache.tolist() == [1, 2, 3, 4]
    assert call("main", inputs, [old, cache]) == [[3], [1, 2, 9, 4]]
    with pytest.raises(RuntimeError, match="overlaps input"):
        call("main", inputs, [cache[:1], np.zeros_like(cache)])


def test_donated_arguments_change_places(tensmith, mlir):
    call = Calls(tensmith.compile(mlir.write(CACHE)))
    a, b, c = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert call("rotate", [a, b], [a, b, c]) == [[4, 5, 6, 7], [3, 2, 1, 0], [0, 1, 2, 3]]


def loop(condition, step):
    return f"""
      !S = tensor<f32>
      !I = tensor<i32>
      func.func @main(%x: tensor<1000xf32>, %limit: !S) -> (!I, !S) {{
        %zero = stablehlo.constant dense<0> : !I
        %one = stablehlo.constant dense<1> : !I
        %length = stablehlo.constant dense<1000> : !I
        %start = stablehlo.constant dense<0.0> : !S
        %end:2 = stablehlo.while(%i = %zero, %sum = %start) : !I, !S cond {{
          %more = stablehlo.compare LT, {condition} -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %slice = stablehlo.dynamic_slice %x, %i, sizes = [1]
              : (tensor<1000xf32>, !I) -> tensor<1xf32>
          %element = stablehlo.reshape %slice : (tensor<1xf32>) -> !S
          %total = stablehlo.{step} %element, %sum : !S
          %next = stablehlo.add %i, %one : !I
          stablehlo.return %next, %total : !I, !S
        }}
        return %end#0, %end#1 : !I, !S
      }}"""


def test_a_counted_scalar_loop_is_one_kernel(tensmith, mlir):
    module = tensmith.compile(mlir.write(loop("%i, %length : (!I, !I)", "subtract")))
    inputs = [np.arange(1000, dtype=np.float32), np.float32(0)]
    assert tensmith.run(module, inputs, outputs=2) == [1000, 500]
    assert launches(module, *inputs) <= 3


@pytest.mark.parametrize("steps", [0, 3, 256, 700])
def test_a_scalar_loop_that_ends_by_data(tensmith, mlir, steps):
    module = tensmith.compile(mlir.write(loop("%sum, %limit : (!S, !S)", "add")))
    inputs = [np.full(1000, 2, np.float32), np.float32(2 * steps)]
    assert tensmith.run(module, inputs, outputs=2) == [steps, 2 * steps]
    assert launches(module, *inputs) <= 12


def repeated(step, count):
    """%a and %b become %c and %d, `count` times: a number, or else the last input."""
    limit = "abs %n" if count is None else f"constant dense<{count}>"
    return f"""
      !V = tensor<40xi32>
      !E = tensor<1xi32>
      !I = tensor<i32>
      func.func @main(%x: !V, %y: !V, %n: !I) -> (!V, !V) {{
        %zero = stablehlo.constant dense<0> : !I
        %one = stablehlo.constant dense<1> : !I
        %limit = stablehlo.{limit} : !I
        %end:3 = stablehlo.while(%i = %zero, %a = %x, %b = %y) : !I, !V, !V cond {{
          %more = stablehlo.compare LT, %i, %limit : (!I, !I) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %next = stablehlo.add %i, %one : !I
          {step} : !I, !V, !V
        }}
        return %end#1, %end#2 : !V, !V
      }}"""


def running_sum(i, a, b):
    a = a.copy()
    a[min(i + 1, 39)] = a[min(i, 39)] + b[min(i, 39)]
    return a, b


STEPS = {
    "mirror": (
        """%back = stablehlo.reverse %a, dims = [0] : !V
        %steps = stablehlo.broadcast_in_dim %i, dims = [] : (!I) -> !V
        %more = stablehlo.multiply %b, %steps : !V
        %c = stablehlo.subtract %more, %back : !V
        stablehlo.return %next, %c, %b""",
        lambda i, a, b: (b * i - a[::-1], b),
    ),
    "fibonacci": (
        "%c = stablehlo.add %a, %b : !V\nstablehlo.return %next, %b, %c",
        lambda i, a, b: (b, a + b),
    ),
    "running_sum": (
        """%p = stablehlo.dynamic_slice %a, %i, sizes = [1] : (!V, !I) -> !E
        %q = stablehlo.dynamic_slice %b, %i, sizes = [1] : (!V, !I) -> !E
        %sum = stablehlo.add %p, %q : !E
        %c = stablehlo.dynamic_update_slice %a, %sum, %next : (!V, !E, !I) -> !V
        stablehlo.return %next, %c, %b""",
        running_sum,
    ),
    "sometimes": (
        """%low = stablehlo.and %i, %one : !I
        %odd = stablehlo.compare EQ, %low, %one : (!I, !I) -> tensor<i1>
        %c = "stablehlo.if"(%odd) ({
          %pair = stablehlo.dynamic_slice %b, %i, sizes = [2] : (!V, !I) -> tensor<2xi32>
          %new = stablehlo.dynamic_update_slice %a, %pair, %i : (!V, tensor<2xi32>, !I) -> !V
          stablehlo.return %new : !V
        }, {
          stablehlo.return %a : !V
        }) : (tensor<i1>) -> !V
        stablehlo.return %next, %c, %b""",
        lambda i, a, b: (np.where(i % 2 & (abs(np.arange(40) - min(i, 38) - 0.5) < 1), b, a), b),
    ),
}


@pytest.mark.parametrize("count", [None, 30, 45])
@pytest.mark.parametrize("name", STEPS)
def test_a_loop_over_tensors(tensmith, mlir, name, count):
    text, step = STEPS[name]
    module = tensmith.compile(mlir.write(repeated(text, count)))
    x, y = np.random.default_rng(0).integers(-99, 99, (2, 40), np.int32)
    for steps in [count] if count else [0, 1, 2, 7, 50]:
        expected = x, y
        for i in range(steps):
            expected = step(i, *expected)
        actual = tensmith.run(module, [x, y, np.int32(steps)], outputs=2)
        np.testing.assert_array_equal(actual, expected)


# The last computes its condition on every step, and updates on every other.
@pytest.mark.parametrize(("name", "more"), [("mirror", 20), ("running_sum", 0), ("sometimes", 30)])
def test_twenty_more_steps_launch_no_copies(tensmith, mlir, name, more):
    module = tensmith.compile(mlir.write(repeated(STEPS[name][0], None)))
    x = np.zeros(40, np.int32)
    assert launches(module, x, x, np.int32(30)) - launches(module, x, x, np.int32(10)) == more


def test_rng_draws_anew_on_each_call(tensmith, mlir):
    def draw(name, element, a, b, distribution):
        return f"""func.func @{name}() -> tensor<20000x{element}> {{
          %a = stablehlo.constant dense<{a}> : tensor<{element}>
          %b = stablehlo.constant dense<{b}> : tensor<{element}>
          %shape = stablehlo.constant dense<20000> : tensor<1xi64>
          %x = stablehlo.rng %a, %b, %shape, distribution = {distribution}
              : (tensor<{element}>, tensor<{element}>, tensor<1xi64>) -> tensor<20000x{element}>
          return %x : tensor<20000x{element}>
        }}"""

    text = draw("normal", "f32", 3.0, 2.0, "NORMAL") + draw("real", "f32", -1.0, 5.0, "UNIFORM")
    call = Calls(tensmith.compile(mlir.write(text + draw("dice", "i8", -2, 4, "UNIFORM"))))
    x, y, dice = np.zeros(20000, np.float32), np.zeros(20000, np.float32), np.zeros(20000, np.int8)
    assert call("normal", [], [x]) != call("normal", [], [y])
    np.testing.assert_allclose([x.mean(), x.std(), np.corrcoef(x, y)[0, 1]], [3, 2, 0], atol=0.05)
    call("real", [], [x])
    np.testing.assert_allclose(np.quantile(x, [0, 0.25, 0.5, 1]), [-1, 0.5, 2, 5], atol=0.1)
    call("dice", [], [dice])
    np.testing.assert_allclose(np.bincount(dice + 2), [20000 / 6] * 6, rtol=0.06)
