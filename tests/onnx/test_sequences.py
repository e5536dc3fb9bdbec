"""Sequences and optionals whose length, positions or presence are known only at run time."""

import numpy as np
import pytest
from onnx import helper

from tests.graphs import code, type_of

STEP, CONDITION = (np.int64, []), (bool, [])


def sequence_of(*shape):
    return helper.make_sequence_type_proto(type_of((np.float32, shape)))


def prefix(g, x, step):
    return g.Slice(x, [0], g.Unsqueeze(step + 1, [0]), [1])


@pytest.mark.parametrize("new_axis", [0, 1])
def test_a_loop_appends(g, new_axis):
    x = g.input("n", 5)

    def body(step, go, items):
        return [go, g.SequenceInsert(items, x * g.Cast(step, to=code(np.float32)))]

    graph = g.subgraph(body, STEP, CONDITION, sequence_of(None, 5))
    items = g.Loop(g.given(1, 3, 70), None, g.SequenceEmpty(), body=graph)
    joined = g.ConcatFromSequence(items, axis=1, new_axis=new_axis)
    g.check(joined, g.SequenceLength(items), g.SequenceAt(items, -1), n=[2, 1, 9])


def test_items_of_different_shapes(g):
    x = g.input(2, 9, 3)

    def body(step, go, items):
        items = g.SequenceInsert(items, prefix(g, x, step), 0)
        return [go, g.SequenceInsert(items, g.SequenceAt(items, step) + 1.0, 1)]

    graph = g.subgraph(body, STEP, CONDITION, sequence_of(2, None, 3))
    items = g.Loop(
        g.given(1, 7), None, g.SequenceConstruct(x, prefix(g, x, g.given(2))), body=graph
    )
    fewer = g.SequenceErase(g.SequenceErase(items), g.given(0, -5))
    joined = [g.ConcatFromSequence(each, axis=1) for each in (items, fewer)]
    g.check(*joined, g.SequenceAt(fewer, g.given(-1, 3)), calls=2)


def test_an_old_sequence_is_not_changed_by_appending(g):
    base = g.SplitToSequence(g.input("n", 2))
    branches = [g.SequenceInsert(g.SequenceErase(base), g.input(1, 2)) for _ in range(2)]
    g.check(*(g.ConcatFromSequence(each, axis=0) for each in (*branches, base)), n=[1, 4])


def test_a_branch_appends(g):
    x = g.input(3)
    items = g.SequenceConstruct(x)
    chosen = g.If(
        g.given(True, False),
        then_branch=g.subgraph(lambda: [g.SequenceInsert(items, g.Concat(x, -1.0 * x, axis=0))]),
        else_branch=g.subgraph(lambda: [items]),
    )
    g.check(g.ConcatFromSequence(chosen, axis=0), calls=2)


def test_split_and_map(g):
    x, scale = g.input(2, "n"), g.input(2, 1)
    body = g.subgraph(
        lambda a, b: [g.Softmax(a) * b], (np.float32, [2, None]), (np.float32, [2, 1])
    )
    body.output[0].type.tensor_type.elem_type = code(np.float32)
    splits = [3, g.given(2, 5), g.given([4, 0, 3], [1, 8, 1])]
    mapped = [g.SequenceMap(g.SplitToSequence(x, s, axis=1), scale, body=body) for s in splits]
    g.check(*(g.ConcatFromSequence(items, axis=1) for items in mapped), n=[7, 10])


def test_a_position_out_of_range(g, tensmith):
    item = g.SequenceAt(g.SplitToSequence(g.input("n")), g.input(dtype=np.int64))
    error = tensmith("run", g.model_file(item), "--input=3xf32", "--input=i64=-4", status=1).stderr
    assert "position -4 is out of range for a sequence of 3" in error


def test_a_loop_fills_an_optional(g):
    x, vector = g.input("n"), type_of((np.float32, [None]))

    def or_else(optional, then, otherwise):
        return g.If(
            g.OptionalHasElement(optional),
            then_branch=g.subgraph(lambda: [then(g.OptionalGetElement(optional))]),
            else_branch=g.subgraph(lambda: [otherwise]),
        )

    def body(_, go, last):
        return [go, g.Optional(or_else(last, lambda y: g.Concat(y * 2.0, x, axis=0), x))]

    graph = g.subgraph(body, STEP, CONDITION, helper.make_optional_type_proto(vector))
    last = g.Loop(g.given(0, 1, 4), None, g.Optional(type=vector), body=graph)
    g.check(or_else(last, g.Relu, x + 1.0), g.OptionalHasElement(last), n=[2, 3, 4])
