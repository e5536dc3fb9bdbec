"""If, Loop and Scan."""

import numpy as np
import pytest

from tests.graphs import END

STEP, CONDITION = (np.int64, []), (bool, [])


def branch(g, condition, taken, otherwise, outputs=None):
    branches = {"then_branch": g.subgraph(taken), "else_branch": g.subgraph(otherwise)}
    return g.If(condition, outputs=outputs, **branches)


def loop(g, count, condition, initial, shapes, body, stacked=0):
    graph = g.subgraph(body, STEP, CONDITION, *((np.float32, shape) for shape in shapes))
    return g.Loop(count, condition, *initial, body=graph, outputs=len(initial) + stacked)


def test_if_on_data(g):
    x = g.input(5, 20)
    y = g.Tanh(x)
    results = branch(
        g,
        g.given(True, False),
        lambda: [y @ g.weight(20, 20), x],
        lambda: [y, g.Identity(g.array(5, 20))],
        outputs=2,
    )
    g.check(results[0] + y, results[1], calls=2)


def test_branches_of_different_sizes(g):
    x = g.input("n", 3)
    y = branch(g, g.given(True, False), lambda: [g.Concat(x, x, axis=0)], lambda: [g.Transpose(x)])
    g.check(g.Relu(y), g.Shape(y), n=[2, 4])


def test_nested_ifs_on_shapes(g):
    x = g.input("n")

    def longer_than(size, taken, otherwise):
        return [branch(g, g.Greater(g.Size(x), size), taken, otherwise)]

    y = longer_than(2, lambda: longer_than(5, lambda: [x + 1.0], lambda: [x * 2.0]), lambda: [x])
    g.check(*y, n=[1, 4, 9])


def test_branches_of_different_ranks(g):
    """As PyTorch exports `squeeze` of a dynamic axis."""
    x = g.input(3, "n")
    y = branch(g, g.Equal(g.dim(x, 1), 1), lambda: [g.Squeeze(x, [1])], lambda: [x])
    g.check(g.Reshape(g.Softmax(y), [-1]), n=[1, 4])


def test_ranks_that_agree_only_after_the_enclosing_graph(g):
    x = g.input("m", "n")

    def squeezed(y, axis):
        return branch(g, g.Equal(g.dim(x, axis), 1), lambda: [g.Squeeze(y, [axis])], lambda: [y])

    y = branch(g, np.True_, lambda: [squeezed(squeezed(x, 1), 0)], lambda: [x])
    g.check(g.Reshape(y, [-1]), g.Size(g.Shape(y)), m=[1, 1, 2, 2], n=[1, 3, 1, 3])


def test_a_branch_that_cannot_run(g, tensmith):
    x = g.input(2, 3)
    y = branch(g, g.input(dtype=bool), lambda: [x @ x], lambda: [x + 1.0])
    module = tensmith.compile(g.model(y))
    assert "[1 1 1]" in tensmith("run", module, "--input=2x3xf32", "--input=i1=0").stdout
    error = tensmith("run", module, "--input=2x3xf32", "--input=i1=1", status=1).stderr
    assert "inner dimensions must match" in error


def test_counted_loop(g):
    x, weights = g.input("n", 20), g.weight(20, 20)

    def body(step, go, state):
        new = g.Tanh(state @ weights + x)
        return [go, new, g.ReduceSum(new, [1]), step]

    results = loop(g, g.given(1, 2, 7), None, [x], [["n", 20]], body, stacked=2)
    g.check(*results, n=[3, 1, 9])


def test_no_iterations(g):
    x = g.input(4)
    g.check(*loop(g, g.given(0), np.True_, [x], [[4]], lambda _, go, state: [go, state + 1.0]))


@pytest.mark.parametrize("count", [1, 4, 5])
def test_carried_values_do_not_overwrite_each_other(g, count):
    def body(_, go, a, b, c, d):
        return [go, b, a, g.Transpose(c) + a, d @ d * 0.1]

    initial = [g.input(18, 18) for _ in range(4)]
    results = loop(g, count, None, initial, [[18, 18]] * 4, body)
    g.check(*results, results[0] + initial[2])


@pytest.mark.parametrize("reshaped", [False, True])
def test_a_step_whose_rows_read_other_rows(g, reshaped):
    def body(_, go, state):
        other = g.Reshape(
            g.Slice(state, [-1], [-END], [0], [-1]), [3, 4, 20] if reshaped else [12, 20]
        )
        return [go, g.Reshape(g.Softmax(other), [12, 20]) * 9.0]

    g.check(*loop(g, 2, None, [g.input(12, 20)], [[12, 20]], body))


def test_loop_until_a_condition(g):
    def body(_, __, state):
        return [g.Less(g.ReduceSum(state, keepdims=0), 100.0), state * 2.0, state]

    x = g.given([1, 2], [40, 70], [1e-9, 0], dtype=np.float32)
    g.check(*loop(g, 20, np.True_, [x], [[2]], body, stacked=1), calls=3)


def test_nested_loops_with_a_branch(g):
    x = g.input(6, 5)

    def outer(row, go, total):
        def inner(column, go, partial):
            is_even = g.Equal(g.Mod(column, 2), 0)
            term = g.Gather(x, column)
            return [go, branch(g, is_even, lambda: [partial + term], lambda: [partial * term])]

        return [go, *loop(g, row + 1, None, [total], [[5]], inner)]

    g.check(*loop(g, 6, None, [g.input(5)], [[5]], outer))


def test_temporaries_that_grow_with_the_step(g):
    x = g.input("n", 8)

    def body(step, go):
        prefix = g.Slice(x, [0], g.Unsqueeze(step + 1, [0]), [0])
        return [go, g.ReduceMax(g.Softmax(prefix @ g.Transpose(prefix)) @ prefix, [0])]

    g.check(*loop(g, g.Gather(g.Shape(x), 0), None, [], [], body, stacked=1), n=[1, 20])


def test_a_carried_tensor_that_grows_and_shrinks(g):
    def body(_, go, longer, shorter):
        row = g.ReduceSum(longer, [0]) + g.ReduceMax(shorter)
        return [go, g.Concat(longer, row * 0.1, axis=0), g.Slice(shorter, [1], [END]) * 2.0]

    initial = [g.input("n", 3), g.input(50)]
    longer, shorter = loop(g, g.given(0, 1, 40), None, initial, [[None, 3], [None]], body)
    g.check(longer, g.Relu(shorter), g.Shape(longer), n=[2, 1, 5])


def test_growth_keeps_the_elements_that_stay_in_place(g):
    def body(_, go, state):
        return [go, g.Pad(state, [0, 700], 1.0) + 1.0]

    g.check(*loop(g, 6, None, [g.input(3)], [[None]], body))


def test_carried_tensors_of_different_sizes_trade_places(g):
    def body(_, go, a, b):
        return [go, b, g.Concat(a, b, axis=0)]

    initial = [g.input(1), g.input(2)]
    g.check(*loop(g, g.given(1, 2, 13), None, initial, [[None]] * 2, body), calls=3)


def test_decoding_with_a_cache_until_a_condition(g):
    weights = g.weight(8, 8)

    def body(_, __, token, keys):
        keys = g.Concat(keys, token @ weights, axis=0)
        token = g.Tanh(g.Softmax(token @ g.Transpose(keys)) @ keys + token)
        return [g.Less(g.Size(keys), limit), token, keys, g.ArgMax(token, axis=1)]

    limit, initial = g.given(8, 100, 900), [g.input(1, 8), np.zeros((0, 8), np.float32)]
    results = loop(g, None, np.True_, initial, [[1, 8], [None, 8]], body, stacked=1)
    g.check(*results, calls=3, tolerance=1e-3)


def test_stacked_outputs_must_agree_in_shape(g, tensmith):
    x = g.input(9)

    def body(step, go):
        return [go, g.Slice(x, g.Unsqueeze(step, [0]), g.Unsqueeze(step + 2, [0]))]

    results = loop(g, g.given(8), None, [], [], body, stacked=1)
    g.check(*results)
    error = tensmith("run", g.model_file(*results), "--input=9xf32", "--input=i64=9", status=1)
    assert "sizes range from 1 to 2" in error.stderr


def test_scan_of_a_batch_with_lengths(g):
    g.opset = 8
    body = g.subgraph(lambda state, a: [new := state * 0.5 + a, new], *[(np.float32, [2])] * 2)
    operands = g.given([4, 1, 3]), g.input(3, 2), g.input(3, 4, 2)
    g.check(*g.Scan(*operands, body=body, num_scan_inputs=1, outputs=2))


def test_scan_backward_along_another_axis(g):
    def body(state, a, b):
        return [new := g.Tanh(state + a * b), new * 2.0]

    results = g.Scan(
        *(g.input(3), g.input(3, "n"), g.input("n", 3)),
        body=g.subgraph(body, *[(np.float32, [3])] * 3),
        num_scan_inputs=2,
        scan_input_axes=[1, 0],
        scan_input_directions=[1, 0],
        scan_output_axes=[1],
        scan_output_directions=[1],
        outputs=2,
    )
    g.check(*results, n=[1, 6])
