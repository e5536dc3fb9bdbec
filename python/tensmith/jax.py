"""Runs JAX functions with Tensmith.

predict = tensmith.jax.jit(predict)
y = predict(weights, x)
"""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import numpy as np

from tensmith._compile import compile

__all__ = ["jit"]


def _is_key(kind: Any) -> bool:
    return bool(jax.dtypes.issubdtype(kind.dtype, jax.dtypes.prng_key))


def _stored(leaf: Any, kind: Any, port: Any) -> Any:
    """A leaf as the module takes it. A NumPy array of the right type is not copied."""
    if _is_key(kind):
        return np.asarray(jax.random.key_data(leaf))
    array = np.asarray(leaf, kind.dtype, order="C")
    if array.dtype == port.dtype:
        return array
    if "int" in array.dtype.name:
        return array.astype(port.dtype)
    return array.reshape(-1).view(port.dtype).reshape(port.shape)


def _restored(array: Any, kind: Any) -> Any:
    if _is_key(kind):
        return jax.random.wrap_key_data(array, dtype=kind.dtype)
    if array.dtype == kind.dtype:
        return array
    if "int" in kind.dtype.name:
        return array.astype(kind.dtype)
    return array.reshape(-1).view(kind.dtype).reshape(kind.shape)


class _Specialized:
    """A function on leaves, compiled for one list of types."""

    def __init__(
        self, function: Callable[..., Any], kinds: Sequence[Any], donated: list[int], options: Any
    ) -> None:
        jitted = jax.jit(function, donate_argnums=donated, keep_unused=True)
        self._exported = jax.export.export(jitted, platforms=["cpu"])(
            *(jax.ShapeDtypeStruct(k.shape, k.dtype, weak_type=k.weak_type) for k in kinds)
        )
        self._model = compile(self._exported, **options)
        self._kinds, self._ports = kinds, self._model.inputs
        # As JAX pairs them: each result takes the first free donor of its type.
        self._donors: dict[str, int] = {}
        for port, result in zip(self._model.outputs, self._exported.out_avals, strict=True):
            for n in donated:
                is_alike = (kinds[n].shape, kinds[n].dtype) == (result.shape, result.dtype)
                if is_alike and n not in self._donors.values():
                    self._donors.setdefault(port.name, n)

    def __call__(self, leaves: Sequence[Any]) -> Any:
        inputs = list(map(_stored, leaves, self._kinds, self._ports))
        # JAX's own arrays are read-only, as work that it has queued may still read them.
        uses = Counter(map(id, leaves) if self._donors else ())
        storage = {
            name: inputs[n]
            for name, n in self._donors.items()
            if inputs[n].flags.writeable and uses[id(leaves[n])] == 1
        }
        arrays = self._model(*inputs, out=storage)
        arrays = arrays if isinstance(arrays, tuple) else [arrays]
        return self._exported.out_tree.unflatten(map(_restored, arrays, self._exported.out_avals))


def _both_spellings(
    function: Callable[..., Any], numbers: int | Collection[int], names: str | Collection[str]
) -> set[int | str]:
    """The chosen arguments, by position and by name."""
    chosen: set[int | str] = {numbers} if isinstance(numbers, int) else {*numbers}
    if any(isinstance(number, int) and number < 0 for number in chosen):
        raise ValueError(f"an argument's number must not be negative, got {numbers}")
    chosen |= {names} if isinstance(names, str) else {*names}
    if chosen:
        for number, own in enumerate(inspect.signature(function).parameters.values()):
            if own.kind == own.POSITIONAL_OR_KEYWORD and chosen & {number, own.name}:
                chosen |= {number, own.name}
    return chosen


def jit(
    function: Callable[..., Any],
    /,
    *,
    static_argnums: int | Collection[int] = (),
    static_argnames: str | Collection[str] = (),
    donate_argnums: int | Collection[int] = (),
    donate_argnames: str | Collection[str] = (),
    **options: Any,
) -> Callable[..., Any]:
    """Like `jax.jit`, but the results are NumPy arrays. `options` go to `tensmith.compile`.

    A donated NumPy array may be overwritten with a result.
    """
    static = _both_spellings(function, static_argnums, static_argnames)
    donated = _both_spellings(function, donate_argnums, donate_argnames)
    specialized: dict[object, _Specialized] = {}

    @functools.wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        given = [*enumerate(positional), *named.items()]
        fixed = {place: value for place, value in given if place in static}
        places = [place for place, _ in given if place not in static]
        trees = [value for place, value in given if place not in static]
        leaves, structure = jax.tree.flatten(trees)
        kinds = tuple(map(jax.typeof, leaves))
        # With their types, since 1 equals 1.0.
        key = (*((*entry, type(entry[1])) for entry in fixed.items()), *places, structure, kinds)
        if key not in specialized:

            def on_leaves(*traced: Any) -> Any:
                values = fixed | dict(zip(places, structure.unflatten(traced), strict=True))
                return function(
                    *(values[n] for n in range(len(positional))),
                    **{name: values[name] for name in named},
                )

            owners = [
                place
                for place, tree in zip(places, trees, strict=True)
                for _ in jax.tree.leaves(tree)
            ]
            donors = [n for n, place in enumerate(owners) if place in donated]
            specialized[key] = _Specialized(on_leaves, kinds, donors, options)
        return specialized[key](leaves)

    return call
