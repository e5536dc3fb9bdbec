"""The suite's own models, for studies and for tests."""

from functools import cache

from bench.definitions.entities import Model
from bench.definitions.suite import choose_models
from bench.definitions.toml_files import read_toml

_suite = cache(read_toml)


def select(*names_or_tags: str) -> list[Model]:
    return choose_models(_suite().models, names_or_tags)
