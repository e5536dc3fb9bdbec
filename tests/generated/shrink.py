"""Makes a case that fails smaller, for as long as it fails in the same way."""

from dataclasses import replace


def _size(case):
    symbols = sum(isinstance(size, str) for shape in case.inputs.values() for size in shape)
    return len(case.nodes), len(case.results), symbols


def _smaller(case):
    computed = [y for node in case.nodes for y in node.outputs if y not in case.cuts]
    for y in computed:
        yield replace(case, results=[y])
    for y in case.results[: len(case.results) * (len(case.results) > 1)]:
        yield replace(case, results=[other for other in case.results if other is not y])
    for x in reversed(computed):
        if x not in case.results:
            yield replace(case, cuts=case.cuts | {x: x.shape})
            yield replace(case, cuts=case.cuts | {x: [f"n{size}" for size in x.shape]})
    for x, declared in case.inputs.items():
        for axis, size in enumerate(x.shape):
            fixed = [*declared[:axis], size, *declared[axis + 1 :]]
            yield replace(case, cuts=case.cuts | {x: fixed})


def shrink(case, fails):
    """Keeps fewer results, gives tensors as inputs in place of computing them, and fixes sizes."""
    while True:
        candidates = (other for other in _smaller(case) if _size(other) < _size(case))
        smaller = next(filter(fails, candidates), None)
        if smaller is None:
            return case
        case = smaller
