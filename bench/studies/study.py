"""What a study is given, and where it puts its findings."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bench.accuracy import TOLERANCE, relative_error
from bench.isolation import reason_for
from bench.models.inputs import Array
from bench.paths import BUILD
from bench.records import SuiteError
from bench.results import Row, Status, StudyResult, Table
from bench.timing import Schedule


@dataclass
class Study:
    result: StudyResult
    schedule: Schedule

    def table(self, title: str, note: str = "") -> list[Row]:
        self.result.tables.append(Table(title, note=note))
        return self.result.tables[-1].rows

    @contextmanager
    def attempt(self, subject: str, *, by_peer: bool = False) -> Iterator[None]:
        """A failure costs only the block's figures. A peer's is a finding; ours is a fault."""
        try:
            yield
        except Exception as error:
            failure = f"{subject}: {reason_for(error)}"
            if by_peer or self.result.reason:
                self.result.failures.append(failure)
            else:
                self.result.status, self.result.reason = Status.FAILED, failure


def use_built_package() -> None:
    """Has `import tensmith` find the one in the build."""
    sys.path.insert(0, str(BUILD / "python"))


def check(actual: Sequence[Array], expected: Sequence[Array], by: str = "ONNX Runtime") -> float:
    """Gives the error, if it is within the tolerance."""
    if (error := relative_error(actual, expected)) > TOLERANCE:
        raise SuiteError(f"its results differ from {by}'s by {error:.2g} of the largest")
    return error
