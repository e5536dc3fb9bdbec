"""The runtimes under test, behind one interface.

An engine imports its library on first use, so that a process pays only for those it measures.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from bench.models.inputs import Array
from bench.models.store import Workload

# Runs a model on inputs given beforehand. The next call may overwrite the results.
Call = Callable[[], list[Array]]
# A loaded model. Giving it inputs does all the Python work that can be kept out of the timing.
Session = Callable[[list[Array]], Call]


class Named(Protocol):
    @property
    def name(self) -> str: ...


class Engine(Named, Protocol):
    def library(self) -> object:
        """Loads the engine's own code."""

    def prepare(self, workload: Workload) -> Path:
        """Does the ahead-of-time work, and returns the file to load."""

    def load(self, file: Path, threads: int) -> Session: ...
