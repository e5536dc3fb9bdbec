"""Runs the programs of many seeds, and saves each that fails, shrunk."""

import re
from collections import Counter
from pathlib import Path

from tests.conftest import ROOT
from tests.generated.generate import generate
from tests.generated.shrink import shrink
from tests.generated.trial import Example, Setup

# An ONNX model cannot call the user's own code.
OUT_OF_REACH = {"graph.call"}
KERNELS = {"map", "reduce", "rows", "contract", "scan", "sort", "scatter"}
MORE_KERNELS = {"cpu": {"attention", "winograd"}, "portable": set()}


def targets_of(kind):
    """What `cpu` stands for: each level that this machine can run, and its own most often."""
    if kind != "cpu":
        return [kind]
    flags = Path("/proc/cpuinfo").read_text().split()
    levels = {"v1": "sse2", "v2": "sse4_2", "v3": "avx2"}
    return ["cpu", "cpu", *(f"cpu:x86-64-{v}" for v, flag in levels.items() if flag in flags)]


def within_reach(kind):
    """The graph's ops and the kinds of kernel that this kind of target has."""
    dialect = (ROOT / "compiler/graph/Graph.td").read_text()
    ops = {f"graph.{name}" for name in re.findall(r'Op : Graph_\w*Op<"(\w+)"', dialect)}
    kernels = KERNELS | MORE_KERNELS.get(kind.partition(":")[0], {"attention"})
    ops -= OUT_OF_REACH | ({"graph.winograd"} if "winograd" not in kernels else set())
    return ops | {f"{name} kernel" for name in kernels}


class Search:
    def __init__(self, runner, kind, finds):
        self.runner, self.targets, self.finds = runner, targets_of(kind), finds
        # How many programs have had each op of ONNX and of the graph, and each kind of kernel.
        self.reached = Counter()
        # How many an emulator's own fault has kept from running.
        self.skipped = 0

    def try_seed(self, seed, looks_inside=False):
        """Returns None, or what went wrong and the folder that has the smallest case of it."""
        case, setup = generate(seed), Setup.of(self.targets, seed)
        self.reached.update({node.proto.op_type for node in case.nodes})
        failure = self.runner(Example.of(case), setup, self.reached if looks_inside else None)
        if not failure:
            return None
        if failure.stage == "emulator":
            self.skipped += 1
            return None
        failures = [failure]

        def fails(smaller):
            other = self.runner(Example.of(smaller), setup)
            is_alike = other and other.stage == failure.stage
            failures.extend([other] if is_alike else [])
            return is_alike

        case = shrink(case, fails)
        folder = self.finds / f"{setup.target.replace(':', '-')}-{seed}"
        Example.of(case).save(folder, setup)
        ops = ", ".join(node.proto.op_type for node in case.nodes)
        return f"seed {seed} ({ops}): {failures[-1]}", folder
