"""Seeded inputs. Each function takes a generator, so that a second, different input can be had."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.definitions.entities import Generator, Model, parse_type

Array = NDArray[Any]
Random = np.random.Generator

# Below the size of every vocabulary in the catalog, and above their special tokens.
TOKEN_RANGE = (1000, 30000)


def noise(random: Random, *shape: int) -> list[Array]:
    return [random.standard_normal(shape, np.float32)]


def image(random: Random, size: int = 224, batch: int = 1) -> list[Array]:
    """Noise at several scales. White noise alone would average out to the same pooled features."""
    pixels = np.zeros((batch, 3, size, size), np.float32)
    for cells in (1, 4, 16, size):
        coarse = random.standard_normal((batch, 3, cells, cells), np.float32)
        pixels += coarse.repeat(size // cells, 2).repeat(size // cells, 3)
    return [pixels / 2]


def sentences(
    random: Random, batch: int = 1, length: int = 128, *, ragged: bool = False
) -> list[Array]:
    """Tokens, attention mask and segments. If `ragged`, all rows but the first end in padding."""
    lengths = np.full(batch, length)
    if ragged and batch > 1:
        lengths[1:] = random.integers(1, length, batch - 1, endpoint=True)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    ids = random.integers(*TOKEN_RANGE, (batch, length))
    return [ids * mask, mask, np.zeros_like(mask)]


def generate(model: Model, seed: int = 0, leading_sizes: Sequence[int] = ()) -> list[Array]:
    """Inputs of the model's types. Plain noise makes integers from 0 to 127."""
    random = np.random.default_rng(seed)
    types = [
        ((*leading_sizes[: len(shape)], *shape[len(leading_sizes) :]), element)
        for shape, element in map(parse_type, model.input_types)
    ]
    if model.generator is Generator.IMAGE:
        batch, _, size, _ = types[0][0]
        values = image(random, size, batch)
    elif model.generator is Generator.SENTENCES:
        values = sentences(random, *types[0][0], ragged=True)
    else:
        values = [
            noise(random, *shape)[0]
            if element.startswith("float")
            else random.integers(0, 2 if element == "bool" else 128, shape)
            for shape, element in types
        ]
    return [np.asarray(x, element) for x, (_, element) in zip(values, types, strict=False)]
