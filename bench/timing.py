"""Times several calls in alternating turns, so that the machine's drift hits them all alike."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

QUIET_SECONDS = 0.01
MAX_SETTLE_SECONDS = 1.0


@dataclass(frozen=True)
class Schedule:
    rounds: int
    seconds: float  # Shared by all the turns.


def busy_cores(seconds: float) -> float:
    """Sleeps, and returns the number of cores that this process's other threads kept busy."""
    before = time.process_time()
    time.sleep(seconds)
    return (time.process_time() - before) / seconds


def settle() -> None:
    """Waits for the last contestant's workers to stop spinning, as they would slow the next."""
    deadline = time.perf_counter() + MAX_SETTLE_SECONDS
    while busy_cores(QUIET_SECONDS) > 0.1 and time.perf_counter() < deadline:
        pass


def elapsed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _turn(call: Callable[[], object], seconds: float) -> float:
    deadline = time.perf_counter() + seconds
    samples = [elapsed(call)]
    while time.perf_counter() + samples[-1] / 2 < deadline:
        samples.append(elapsed(call))
    # The start of a turn wakes threads and refills caches. A call that fills the whole turn is
    # too long to notice either.
    warm_up = (len(samples) + 2) // 4
    return median(samples[warm_up:])


def take_turns(
    calls: Mapping[str, Callable[[], object]], schedule: Schedule
) -> dict[str, list[float]]:
    """Returns each call's median time in each round, in seconds."""
    turns: dict[str, list[float]] = {name: [] for name in calls}
    order = list(calls)
    for _ in range(schedule.rounds):
        for name in order:
            settle()
            turns[name].append(_turn(calls[name], schedule.seconds / schedule.rounds / len(calls)))
        order = order[1:] + order[:1]
    return turns
