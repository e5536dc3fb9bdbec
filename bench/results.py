"""What a run of the suite finds, as results.json holds it. Times are in seconds."""

import json
import statistics
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from bench.paths import write_whole
from bench.records import Decoder, FieldError, Place, encode

FORMAT = 1
# Keys of a run's timings, beside the names that presets give to peers.
OURS, CONTROL = "tensmith", "control"

Cell = str | int | float | None
Row = dict[str, Cell]


class Status(Enum):
    OK = "ok"
    FAILED = "failed"
    # Its device is not here, which is nobody's fault.
    MISSING = "missing"


@dataclass
class ModuleResult:
    id: str
    name: str
    model: str
    config: str
    presets: tuple[str, ...] = ()
    status: Status = Status.OK
    reason: str = ""
    fingerprint: str = ""
    compile_seconds: float | None = None
    compile_peak_bytes: int | None = None
    model_bytes: int | None = None
    kernels: int | None = None
    # As many as the host program has written in it.
    launches: int | None = None
    # Of the weights, the kernels' code, and the rest: bytecode, signatures and padding.
    size_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.model} for {self.config}"


@dataclass(frozen=True)
class Latency:
    """Over the turns, each of which gives the median of its calls."""

    median: float
    mean: float
    stddev: float
    calls_per_second: float
    turns: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.turns or min(self.median, *self.turns) <= 0:
            raise FieldError("turns", "expected one or more times, all above zero")

    @staticmethod
    def of(turns: list[float]) -> "Latency":
        middle, mean = statistics.median(turns), statistics.fmean(turns)
        return Latency(middle, mean, statistics.pstdev(turns), 1 / middle, tuple(turns))

    @property
    def quartiles(self) -> tuple[float, float]:
        """Between them lies the middle half of the turns."""
        if len(self.turns) < 2:
            return self.median, self.median
        low, _, high = statistics.quantiles(self.turns, method="inclusive")
        return low, high

    @property
    def spread(self) -> float:
        return (self.quartiles[1] - self.quartiles[0]) / self.median


@dataclass
class Timing:
    """One engine's part in a run."""

    name: str
    is_peer: bool = False
    failure: str = ""
    error: float | None = None
    latency: Latency | None = None
    compile_seconds: float | None = None
    load_seconds: float | None = None
    first_result_seconds: float | None = None
    peak_bytes: int | None = None


@dataclass
class Kernel:
    """The sums over a kernel's launches in one call."""

    name: str
    # Those of its first launch.
    nodes: str
    launches: int = 0
    seconds: float = 0.0
    flops: int = 0
    bytes: int = 0


@dataclass
class RunResult:
    id: str
    name: str
    module: str
    model: str
    config: str
    execution: str
    device: str
    inputs: str
    threads: int = 0
    tags: tuple[str, ...] = ()
    presets: tuple[str, ...] = ()
    emulated: bool = False
    status: Status = Status.OK
    reason: str = ""
    fingerprint: str = ""
    reference: str = ""
    error: float | None = None
    error_limit: float | None = None
    timings: dict[str, Timing] = field(default_factory=dict)
    # The share of our turns and the control's that a thread spent waiting for a core.
    waiting: float = 0.0
    kernels: list[Kernel] = field(default_factory=list)
    # The CPU's ceilings on these threads, measured within a minute of the model.
    peak_flops: float | None = None
    peak_bandwidth: float | None = None

    @property
    def title(self) -> str:
        """Shorter than its name, and without what is usual."""
        details = (
            x for x in (self.config, self.execution, self.inputs) if x not in ("host", "default")
        )
        return ", ".join([self.model, *dict.fromkeys(details)]) + f" @ {self.device}" * (
            self.device != "host"
        )

    def latency(self, key: str = OURS) -> Latency | None:
        return self.timings[key].latency if key in self.timings else None

    def seconds(self, key: str = OURS) -> float | None:
        latency = self.latency(key)
        return latency.median if latency else None

    def speedup(self, peers: Collection[str] | None = None) -> float | None:
        """Our speed over that of the fastest peer, or of the fastest of those named."""
        keys = [key for key, x in self.timings.items() if x.is_peer and key in (peers or [key])]
        return ratio(min(filter(None, map(self.seconds, keys)), default=None), self.seconds())


@dataclass
class Table:
    title: str
    rows: list[Row] = field(default_factory=list)
    note: str = ""

    @property
    def columns(self) -> list[str]:
        """Those that have anything in them."""
        keys = dict.fromkeys(key for row in self.rows for key in row)
        return [key for key in keys if any(row.get(key) is not None for row in self.rows)]

    def has_words(self, column: str) -> bool:
        return any(isinstance(row.get(column), str) for row in self.rows)


@dataclass
class StudyResult:
    name: str
    status: Status = Status.OK
    reason: str = ""
    tables: list[Table] = field(default_factory=list)
    # Of peers, each with its reason.
    failures: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"the study {self.name}"


Outcome = ModuleResult | RunResult | StudyResult


@dataclass
class Results:
    machine: dict[str, str]
    versions: dict[str, str]
    date: str
    format: int = FORMAT
    # By id, and studies by name.
    modules: dict[str, ModuleResult] = field(default_factory=dict)
    runs: dict[str, RunResult] = field(default_factory=dict)
    studies: dict[str, StudyResult] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise FieldError("format", f"expected {FORMAT}, got {self.format}")

    @property
    def outcomes(self) -> list[Outcome]:
        """A module stands for itself only if it has no runs."""
        run = {run.module for run in self.runs.values() if run.status is not Status.MISSING}
        alone = (module for module in self.modules.values() if module.id not in run)
        return [*self.runs.values(), *alone, *self.studies.values()]

    def save(self, path: Path) -> None:
        def rounded(value: object) -> float | None:
            return float(f"{value:.6g}") if isinstance(value, float) else None

        write_whole(path, json.dumps(encode(self, rounded), separators=(",", ":")) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        """`path` is the file, or the folder that has it."""
        file = path / "results.json" if path.is_dir() else path
        try:
            document = json.loads(file.read_bytes())
        except (ValueError, RecursionError) as error:
            Place(str(file)).fail(f"this is not JSON: {error}")
        return Decoder(is_strict=False)(Results, document, Place(str(file)))


def ratio(numerator: float | None, denominator: float | None, scale: float = 1) -> float | None:
    return scale * numerator / denominator if numerator and denominator else None
