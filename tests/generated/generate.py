"""Makes the program of a seed."""

import contextlib
import math

from tests.generated import arithmetic, control_flow, layers, movement
from tests.generated.oracle import Rejected
from tests.generated.program import MAX_ELEMENTS, TYPES, Case, Program, trace

LEAST_OPS = 10
RULES = movement.RULES + arithmetic.RULES + layers.RULES


def _grower(rules):
    def grow(p, steps):
        """Returns up to `steps` new tensors, most of them in a chain."""
        grown = []
        for _ in range(8 * steps):
            x = p.tensors[-1] if p.chance(0.8) else p.pick(p.tensors)
            with contextlib.suppress(Rejected):
                grown.append(p.pick(rules)(p, x))
                p.tensors.append(grown[-1])
            if len(grown) == steps:
                break
        return grown

    return grow


def generate(seed):
    p = Program(seed)
    shape = [MAX_ELEMENTS]
    while math.prod(shape) > MAX_ELEMENTS // 4:
        shape = [p.size() for _ in range(p.pick([1, 2, 2, 3, 3, 4, 4, 4, 5]))]
    p.tensors.append(p.given(p.array(shape, p.pick(TYPES))))
    results = []
    while len(trace(results, lambda _: False)[0]) < LEAST_OPS:
        # A few rules at a time make longer chains of any one kind.
        rules = [p.pick(arithmetic.ELEMENTWISE) for _ in range(2)]
        rules += [p.pick(RULES) for _ in range(6)]
        grow = _grower(rules)
        if p.chance(0.15):
            nest = p.pick([control_flow.branch, control_flow.loop])
            inner = _grower([*rules, lambda p, x, nest=nest, grow=grow: nest(p, x, grow)])
            rules = [*rules, lambda p, x, nest=nest, inner=inner: nest(p, x, inner)]
        results += _grower(rules)(p, 4)
    # Most tensors that have a use are not results too, so that they can be fused away.
    used = {x for node in trace(results, lambda _: False)[0] for x in node.inputs}
    return Case([y for y in dict.fromkeys(results) if y not in used or p.chance(0.1)])
