"""The runtimes that take turns, behind one interface.

An engine imports its library on first use, so that a process pays only for those it measures.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from bench.definitions.configs import RunConfig
from bench.definitions.entities import SourceType
from bench.models.inputs import Array
from bench.models.store import Workload

# Runs a model on inputs given beforehand. The next call may overwrite the results.
Call = Callable[[], list[Array]]
# A loaded model. Giving it inputs does all the Python work that can be kept out of the timing.
Session = Callable[[list[Array]], Call]


class Engine(ABC):
    name: str
    # The Python module that it needs.
    module = "numpy"
    reads = SourceType.EXPORTED_ONNX
    # Whether it counts toward a speedup. Another way to run Tensmith does not.
    is_peer = True
    # For one that computes in a narrower type than the model's.
    tolerance = 0.0

    def is_installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None

    def suits(self, run: RunConfig) -> bool:
        return run.module.model.source_type is self.reads and not run.execution.is_on_gpu

    def library(self) -> Any:
        return import_module(self.module)

    def prepare(self, workload: Workload) -> float | None:
        """Does what can be done ahead of time. Gives the seconds that compiling took, if it did."""
        return None

    @abstractmethod
    def load(self, workload: Workload, threads: int) -> Session: ...
