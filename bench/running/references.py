"""What a model's results should be, and how near they must come."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.accuracy import TOLERANCE, relative_error, rms_error
from bench.definitions.entities import Quantization, SourceType
from bench.engines import Engine
from bench.engines.frameworks import Xla
from bench.engines.litert import LiteRt
from bench.engines.onnx_runtimes import OnnxRuntime
from bench.models.files import locate, read_arrays, write_arrays
from bench.models.inputs import Array
from bench.models.store import Workload, fetch, unquantized
from bench.records import SuiteError
from bench.running.machine import cores

# Roundings that fall the other way move a deep network's results about as far as quantizing did.
MOST_ERROR_OVER_QUANTIZING = 1.25
MOST_ERROR_OVER_PEER = 2
# A step or two in a few of a quantized model's results.
LEAST_NOTABLE_ERROR = 0.02


@dataclass(frozen=True)
class Reference:
    name: str
    inputs: list[Path]
    outputs: list[Path]
    limit: float
    is_quantized: bool

    def error_of(self, actual: Sequence[Array]) -> float:
        expected = [read_arrays(path, "output")[0] for path in self.outputs]
        return (rms_error if self.is_quantized else relative_error)(actual, expected)

    def check(self, error: float) -> None:
        if error == float("inf"):
            wanted = f"the shapes, types and indices of {self.name}"
            raise SuiteError(f"its results have a NaN, or not {wanted}")
        if error > self.limit:
            problem = f"its results differ from {self.name} by {error:.2g}"
            raise SuiteError(f"{problem}, and the limit is {self.limit:.2g}")


def _oracle(workload: Workload, *, optimized: bool) -> Engine:
    kind = workload.model.source_type
    if kind is SourceType.EXPORTED_ONNX:
        return OnnxRuntime(optimized=optimized)
    if kind is SourceType.EXPORTED_TFLITE:
        return LiteRt(optimized=optimized)
    if workload.model.scheme == "jax":
        return Xla()
    raise SuiteError(
        f"nothing else here runs {kind.value}, so it needs inputs and expected_outputs"
    )


def make_reference(workload: Workload, folder: Path) -> Reference:
    """Writes the inputs and the expected results into `folder`."""
    model, inputs = workload.model, workload.load_inputs()
    is_quantized = model.quantization is not Quantization.NONE

    def results(of: Workload = workload, *, optimized: bool = False) -> list[Array]:
        return _oracle(of, optimized=optimized).load(of, cores())(inputs)()

    limit = TOLERANCE
    if model.is_quantized_here:
        name, expected = "the f32 model's", results(fetch(unquantized(model)))
        limit = MOST_ERROR_OVER_QUANTIZING * rms_error(results(), expected)
    elif model.expected_output_url and workload.data.is_models_own:
        name, expected = (
            "the expected ones",
            read_arrays(locate(model.expected_output_url), "output"),
        )
        limit = LEAST_NOTABLE_ERROR if is_quantized else limit
    else:
        name, expected = f"{_oracle(workload, optimized=False).name}'s", results()
        if is_quantized:
            peers = rms_error(results(optimized=True), expected)
            limit = max(MOST_ERROR_OVER_PEER * peers, LEAST_NOTABLE_ERROR)
    if limit == float("inf"):
        raise SuiteError(f"there is a NaN in {name} results")
    paths = write_arrays(folder, "input", inputs), write_arrays(folder, "output", expected)
    reference = Reference(name, *paths, limit, is_quantized)
    return reference if model.tolerance is None else replace(reference, limit=model.tolerance)
