"""The back end behind `torch.compile(model, backend="tensmith")`, for inference.

Each graph goes through `torch.export` at its first call, which keeps composite ops whole. Its
module names the parameters, so that it serves any model of the same architecture.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tensmith._cache import Cache
from tensmith._compile import build_image
from tensmith._errors import Error
from tensmith._model import Context, Image, Model, Program
from tensmith._torch_export import Lowered, lower, weights_file

__all__ = ["compile_graph"]

_DEFAULT_OPTIONS = {
    "target": "cpu",
    "precision": "f32",
    "cache": Cache(),
    "device": None,
    "threads": 0,
}


class _NoGradient(torch.autograd.Function):
    """Ties a result to the inputs, so that a backward pass fails and does not just skip them."""

    @staticmethod
    def forward(context: Any, result: list[Any], *inputs: Any) -> Any:
        return result[0]

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise Error("the tensmith back end computes no gradients")


def _traced(node: Any) -> Any:
    """The fake tensor or the symbol that Dynamo computed with."""
    return node.meta.get("example_value")


def _is_symbolic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_Integer


def _read_sizes_from_tensors(graph: Any) -> None:
    """Dynamo passes each dynamic size as an integer too, which `export` would take as unrelated."""
    inputs = graph.find_nodes(op="placeholder")
    sources = {
        size.node.expr: (node, axis)
        for node in inputs
        if isinstance(_traced(node), torch.Tensor)
        for axis, size in enumerate(_traced(node).shape)
        if _is_symbolic(size)
    }
    for node in inputs:
        if _is_symbolic(_traced(node)) and _traced(node).node.expr in sources:
            with graph.inserting_after(inputs[-1]):
                size = graph.call_method("size", sources[_traced(node).node.expr])
            size.meta["example_value"] = _traced(node)
            node.replace_all_uses_with(size)


def _fix_floats(graph: Any) -> None:
    """Dynamo may pass Python's floats as tensors, but an op such as a norm needs a constant."""
    for node in graph.find_nodes(op="call_method", target="item"):
        if isinstance(_traced(node), torch.SymFloat) and _traced(node).node.has_hint():
            with graph.inserting_before(node):
                # Taking the value adds a guard, so that another one is traced anew.
                constant = graph.call_function(float, (float(_traced(node)),))
            node.replace_all_uses_with(constant, propagate_meta=True)
            graph.erase_node(node)


def _dynamic_part(node: Any) -> Any:
    """An input's entry in `dynamic_shapes`."""
    example, automatic = _traced(node), torch.export.Dim.AUTO
    if isinstance(example, torch.Tensor):
        return {axis: automatic for axis, size in enumerate(example.shape) if _is_symbolic(size)}
    return automatic if _is_symbolic(example) and node.users else None


def _shares_memory(a: Any, b: Any) -> bool:
    return (
        isinstance(a, torch.Tensor)
        and isinstance(b, torch.Tensor)
        and a.untyped_storage() is b.untyped_storage()
    )


def _apart(inputs: Sequence[Any]) -> Iterator[Any]:
    """The inputs, with a copy for each that shares an earlier one's memory, as `export` needs."""
    seen = set()
    for x in inputs:
        if isinstance(x, torch.Tensor):
            yield x.detach().clone() if x.untyped_storage() in seen else x.detach()
            seen.add(x.untyped_storage())
        else:
            yield x


def _dense(x: Any) -> Any:
    """A tensor that is mapped from a file may lie at any address."""
    if not isinstance(x, torch.Tensor):
        return x
    x = x.detach().contiguous()
    return x.clone() if x.data_ptr() % x.element_size() else x


def _as_tensor(array: Any) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class _Graph:
    def __init__(self, module: Any, options: Mapping[str, Any]) -> None:
        _read_sizes_from_tensors(module.graph)
        _fix_floats(module.graph)
        self._module, self._options = torch.fx.GraphModule(module, module.graph), options
        self._inputs = module.graph.find_nodes(op="placeholder")
        # For each result, what Dynamo had for it, and the input that it is a view of.
        self._results = [
            (_traced(node), self._base_of(_traced(node)))
            for node in module.graph.output_node().args[0]
        ]
        self._compiled: tuple[Lowered, Image] | None = None
        # By the identities of the parameters: their versions, and the model that has their values.
        self._models: dict[tuple[int, ...], tuple[object, Model]] = {}

    def __call__(self, *inputs: Any) -> list[Any]:
        lowered, image = self._compiled = self._compiled or self._compile(inputs)
        model = self._model_for(image, {name: inputs[n] for name, n in lowered.frozen.items()})
        arrays = self._run(model, lowered, inputs)
        tracked = [x for x in inputs if getattr(x, "requires_grad", False)]
        results = []
        for array, (example, base) in zip(arrays, self._results, strict=False):
            if base is not None:
                results.append(self._view(example, base, inputs))
            elif not isinstance(example, torch.Tensor):
                results.append(array.item())
            elif example.requires_grad:
                results.append(_NoGradient.apply([_as_tensor(array)], *tracked))
            else:
                results.append(_as_tensor(array))
        return results

    def _base_of(self, example: Any) -> int | None:
        bases = (n for n, node in enumerate(self._inputs) if _shares_memory(example, _traced(node)))
        return next(bases, None)

    def _compile(self, inputs: Sequence[Any]) -> tuple[Lowered, Image]:
        for x in inputs:
            if isinstance(x, torch.Tensor) and not x.is_cpu:
                raise Error(f"the tensmith back end takes tensors on the CPU, not on {x.device}")
        with torch.no_grad():
            program = torch.export.export(
                self._module,
                tuple(_apart(inputs)),
                dynamic_shapes=tuple(map(_dynamic_part, self._inputs)),
                strict=False,
            )
        # An inference tensor has no version, so a change to it would go unseen.
        parameters = {
            n
            for n, x in enumerate(inputs)
            if isinstance(x, torch.nn.Parameter) and x.numel() > 0 and not x.is_inference()
            if not _dynamic_part(self._inputs[n])
        }
        lowered = lower(program, freeze=parameters)
        flags = [f"--{name}={self._options[name]}" for name in ("target", "precision")]
        with weights_file(lowered.weights) as weights:
            image = build_image(lowered.text.encode(), flags, [], self._options["cache"], weights)
        return lowered, image

    def _model_for(self, image: Image, parameters: Mapping[str, Any]) -> Model:
        key = tuple(map(id, parameters.values()))
        versions = [(x._version, x.data_ptr()) for x in parameters.values()]
        if key not in self._models:
            for x in parameters.values():
                weakref.finalize(x, self._models.pop, key, None)
        elif self._models[key][0] == versions:
            return self._models[key][1]
        device, threads = self._options["device"], self._options["threads"]
        with weights_file(parameters) as file:
            model = Model(Context(Program(image, device, threads, file or (), None, None)))
        self._models[key] = versions, model
        return model

    def _run(self, model: Model, lowered: Lowered, inputs: Sequence[Any]) -> Sequence[Any]:
        for n in lowered.overwritten:
            if sum(_shares_memory(inputs[n], other) for other in inputs) > 1:
                raise Error("an input that the graph overwrites shares its memory with another")
        dense = {n: _dense(inputs[n]) for n in lowered.arguments}
        first = len(self._results)
        storage = {f"result{first + k}": dense[n] for k, n in enumerate(lowered.overwritten)}
        arrays = model(*dense.values(), out=storage)
        for n in lowered.overwritten:
            if dense[n].data_ptr() != inputs[n].data_ptr():
                inputs[n].detach().copy_(dense[n])
            torch.autograd.graph.increment_version(inputs[n])
        return arrays if isinstance(arrays, tuple) else [arrays]

    def _view(self, example: Any, base: int, inputs: Sequence[Any]) -> Any:
        """A result that shares an input's memory, so that a later update of one shows in both."""
        traced = [_traced(node) for node in self._inputs]
        if example is traced[base]:
            return inputs[base]
        symbols = {s.node.expr: x for s, x in zip(traced, inputs, strict=True) if _is_symbolic(s)}

        def evaluate(size: Any) -> int:
            return int(size.node.expr.subs(symbols) if isinstance(size, torch.SymInt) else size)

        start = evaluate(example.storage_offset() - traced[base].storage_offset())
        source = inputs[base] if example.requires_grad else inputs[base].detach()
        return source.as_strided(
            list(map(evaluate, example.shape)),
            list(map(evaluate, example.stride())),
            source.storage_offset() + start,
        )


def compile_graph(
    module: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., list[Any]]:
    """`options` may have `target`, `precision`, `cache`, `device` and `threads`."""
    if unknown := set(options or {}) - set(_DEFAULT_OPTIONS):
        raise TypeError(f"expected options among {list(_DEFAULT_OPTIONS)}, got {sorted(unknown)}")
    return _Graph(module, {**_DEFAULT_OPTIONS, **(options or {})})
