"""Rules for branches and loops, whose bodies are grown like any program.

The oracle evaluates their ops, step by step, so that errors are tracked through them too.
"""

import numpy as np
from onnx import helper

from tests.generated.oracle import Value
from tests.generated.program import Tensor, declare, require, trace


class Body:
    """A subgraph. `build` takes arguments with the given values, and returns its results."""

    def __init__(self, p, build, *values):
        start, outer = next(p.serials), p.tensors
        self.arguments = [Tensor(f"argument{next(p.serials)}", value) for value in values]
        p.tensors = list(outer)
        try:
            self.results = [p.Identity(y) for y in build(*self.arguments)]
        finally:
            p.tensors = outer
        self.nodes, sources = trace(self.results, lambda x: x.producer.serial < start)
        self.captured = [x for x in sources if x not in self.arguments]

    def graph(self):
        return helper.make_graph(
            [node.proto for node in self.nodes],
            "body",
            [declare(x, [None] * x.rank) for x in self.arguments],
            [declare(y, None) for y in self.results],
        )

    def run(self, arguments, captured):
        values = dict(zip(self.arguments + self.captured, [*arguments, *captured], strict=True))
        for node in self.nodes:
            results = node.evaluate([x and values[x] for x in node.inputs])
            values.update(zip(node.outputs, results, strict=True))
        return [values[y] for y in self.results]


def _grow_like(p, x, grow, is_alike):
    """The last of a few tensors grown from `x` that is like it, or else `x`."""
    p.tensors.append(x)
    grown = [x, *grow(p, p.pick([0, 1, 2, 4]))]
    return [y for y in grown if y.dtype == x.dtype and is_alike(y)][-1]


def branch(p, x, grow):
    def build():
        return [_grow_like(p, x, grow, lambda y: y.rank == x.rank)]

    first, second = Body(p, build), Body(p, build)

    def run(values):
        condition, *captured = values
        if condition.array:
            return first.run([], captured[: len(first.captured)])
        return second.run([], captured[len(first.captured) :])

    condition = p.given(p.chance())
    if x.rank and p.chance(0.3):
        condition = p.Less(p.Gather(p.Shape(x), np.int64(p.axis(x))), np.int64(5))
    attributes = {"then_branch": first.graph(), "else_branch": second.graph()}
    return p.add_node("If", [condition], attributes, run, first.captured + second.captured)[0]


def loop(p, x, grow):
    """It may swap what it carries, stop early, grow a tensor, and stack the results of steps."""
    count, swaps, stops = p.pick([0, 1, 2, 3, 4]), p.chance(0.4), p.chance(0.3)
    grows = x.rank > 0 and p.chance(0.15)
    stacks = count > 0 and not grows and p.chance(0.25)
    initial = [x, p.partner(x.shape, x.dtype)][: 1 + swaps]

    def build(step, goes_on, *carried):
        p.tensors += carried[1:]
        if grows:
            y = p.Concat(*[carried[0], x][:: p.pick([1, -1])], axis=p.axis(x))
        else:
            y = _grow_like(p, carried[0], grow, lambda y: y.shape == x.shape)
        goes_on = p.Less(step, p.given(np.int64(p.pick([0, 2])))) if stops else goes_on
        return [goes_on, *[y, carried[0]][: 1 + swaps][:: p.pick([1, -1])], *[y] * stacks]

    true = Value(np.array(True))
    body = Body(p, build, Value(np.array(0)), true, *(y.value for y in initial))

    def run(values):
        carried, captured = values[2 : 2 + len(initial)], values[2 + len(initial) :]
        goes_on, rows = true, []
        for step in range(count):
            goes_on, *results = body.run([Value(np.array(step)), goes_on, *carried], captured)
            require(grows or all(y.array.shape == carried[0].array.shape for y in results))
            carried = results[: len(initial)]
            rows += results[len(initial) :]
            if not goes_on.array:
                break
        if not stacks:
            return carried
        return [*carried, Value(np.stack([y.array for y in rows]), max(y.error for y in rows))]

    operands = [p.source(np.int64(count)), p.constant(True), *initial]
    results = p.add_node("Loop", operands, {"body": body.graph()}, run, body.captured)
    p.tensors += results[:-1]
    return results[-1]
