"""Compiles a case, runs it where a crash does no harm, and compares its results."""

import json
import multiprocessing
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import SkipTest

import numpy as np
import onnx

from tests.conftest import BUILD
from tests.fenced import fenced
from tests.generated.oracle import Value
from tests.graphs import BF16
from tests.machines import machine_for

TIME_LIMIT_S = 120


def _typed(loaded):
    """NumPy's files have no name for bf16."""
    return loaded.view(BF16) if loaded.dtype.kind == "V" else loaded


@dataclass(frozen=True)
class Setup:
    target: str
    checks_memory: bool = False
    threads: int = 1

    @staticmethod
    def of(targets, seed):
        return Setup(targets[seed // 2 % len(targets)], seed % 2 == 1, 3 if seed % 5 == 0 else 1)


@dataclass(frozen=True)
class Example:
    """A model with its inputs and the results that it should give, each by name."""

    model: onnx.ModelProto
    inputs: dict
    expected: dict

    @staticmethod
    def of(case):
        inputs = {x.name: x.value.array for x in case.inputs}
        return Example(case.model(), inputs, {y.name: y.value for y in case.results})

    def save(self, folder, setup):
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model, folder / "model.onnx")
        np.savez_compressed(folder / "inputs.npz", **self.inputs)
        np.savez_compressed(
            folder / "expected.npz", **{name: y.array for name, y in self.expected.items()}
        )
        errors = {name: y.error for name, y in self.expected.items()}
        (folder / "case.json").write_text(json.dumps({**vars(setup), "errors": errors}) + "\n")

    @staticmethod
    def load(folder):
        """With the setup that it was saved with."""

        def arrays(name):
            with np.load(folder / name) as file:
                return {key: _typed(x) for key, x in file.items()}

        settings = json.loads((folder / "case.json").read_text())
        errors = settings.pop("errors")
        expected = {name: Value(y, errors[name]) for name, y in arrays("expected.npz").items()}
        model = onnx.load(folder / "model.onnx")
        return Example(model, arrays("inputs.npz"), expected), Setup(**settings)


@dataclass(frozen=True)
class Failure:
    stage: str
    message: str

    def __str__(self):
        return f"{self.stage}: {self.message}"


def _mismatch(actual, expected):
    right = expected.array
    if (actual.shape, actual.dtype) != (right.shape, right.dtype):
        return f"expected {right.dtype}{list(right.shape)}, got {actual.dtype}{list(actual.shape)}"
    if expected.is_float:
        with np.errstate(invalid="ignore"):
            actual, right = actual.astype(np.float64), right.astype(np.float64)
            wrong = (actual != right) & ~(np.abs(actual - right) <= expected.error)
    else:
        wrong = actual.view(np.uint8) != right if right.dtype == bool else actual != right
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"{wrong.sum()} of {wrong.size} differ; at {first}, expected {right[first]} "
        f"within {expected.error:.2g}, got {actual[first]}"
    )


def _compare(results, expected):
    for actual, (name, right) in zip(results, expected.items(), strict=True):
        if message := _mismatch(actual, right):
            return Failure("result", f"{name}: {message}")
    return None


def _call(model, inputs, expected):
    """The second call finds the first one's memory, and its results end at a fence."""
    for at_end in (False, True):
        arguments = {name: fenced(x, at_end) for name, x in inputs.items()}
        out = tuple(fenced(np.full_like(y.array, 77), at_end) for y in expected.values())
        results = model(arguments, out=out) if at_end else model(arguments)
        if failure := _compare(results if isinstance(results, tuple) else [results], expected):
            return failure
    return None


def _serve(connection):
    import tensmith

    while request := connection.recv():
        module, threads, inputs, expected = request
        try:
            # The last model lives until this one is loaded, which keeps their device open.
            model = tensmith.load(module, threads=threads)
            connection.send(_call(model, inputs, expected))
        except tensmith.Error as error:
            connection.send(Failure("call", str(error)))


class Runner:
    def __init__(self, scratch, tool=BUILD / "bin/tensmith"):
        self._scratch, self._tool = Path(scratch), tool
        self._worker = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._worker:
            self._worker.kill()
            self._worker.join()
        self._worker = None

    def __call__(self, example, setup, reached=None):
        """Returns a Failure or None. Counts the graph's ops and the kernels' kinds in `reached`."""
        model, dumps = self._scratch / "model.onnx", self._scratch / "dumps"
        onnx.save(example.model, model)
        command = [self._tool, "compile", model, "-o", "-", f"--target={setup.target}"]
        command += ["--check-memory"] * setup.checks_memory
        command += [f"--dump={dumps}"] * (reached is not None)
        try:
            compiled = subprocess.run(command, capture_output=True, timeout=TIME_LIMIT_S)
        except subprocess.TimeoutExpired:
            return Failure("hang", "compiling takes too long")
        if compiled.returncode != 0:
            message = compiled.stderr.decode(errors="replace").strip()
            return Failure("compile", message or f"signal {-compiled.returncode}")
        if reached is not None:
            reached.update(_names_in(dumps))
        request = compiled.stdout, setup.threads, example.inputs, example.expected
        machine = machine_for(setup.target)
        return self._emulate(machine, *request) if machine else self._run(*request)

    def _emulate(self, machine, module, threads, inputs, expected):
        words = [self._scratch / "module.tsm", *[f"--threads={threads}"] * machine.has_os]
        words[0].write_bytes(module)
        for n, (name, x) in enumerate(inputs.items()):
            np.save(path := self._scratch / f"input{n}.npy", np.asarray(x, order="C"))
            words.append(f"--input={name}=@{path}")
        results = [self._scratch / f"result{n}.npy" for n in range(len(expected))]
        try:
            machine.run(*words, *(f"--output=@{path}" for path in results))
        except SkipTest as reason:
            return Failure("emulator", str(reason))
        except (AssertionError, subprocess.TimeoutExpired) as error:
            return Failure("call", str(error).strip().splitlines()[-1])
        return _compare([_typed(np.load(path)) for path in results], expected)

    def _run(self, *request):
        if not self._worker:
            self._connection, theirs = multiprocessing.Pipe()
            context = multiprocessing.get_context("spawn")
            self._worker = context.Process(target=_serve, args=[theirs], daemon=True)
            self._worker.start()
            theirs.close()
        self._connection.send(request)
        try:
            if self._connection.poll(TIME_LIMIT_S):
                failure = self._connection.recv()
                # A GPU's fault spoils its whole process.
                if failure and failure.stage == "call":
                    self.__exit__()
                return failure
            message = "it takes too long"
        except EOFError:
            self._worker.join()
            message = f"the process ended with status {self._worker.exitcode}"
        self.__exit__()
        return Failure("crash", message)


def _names_in(dumps):
    names = set()
    for path in dumps.iterdir():
        if path.name.endswith(("-insert-copies.mlir", "-find-attention.mlir", "-kernels.mlir")):
            text = path.read_text()
            names.update(re.findall(r"= (graph\.\w+)|^ *(graph\.\w+)|@([a-z]+)_\d+\(", text, re.M))
        path.unlink()
    return {a or b or f"{kernel} kernel" for a, b, kernel in names}
