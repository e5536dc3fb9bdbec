"""Times several calls in alternating turns, so that the machine's drift hits them all alike."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

QUIET_SECONDS = 0.01
MAX_SETTLE_SECONDS = 1.0
SHORTEST_TURN_SECONDS = 0.04
FEWEST_ROUNDS, MOST_ROUNDS = 5, 40

# Keeps calling for about so many seconds, and gives the time of a call.
Turn = Callable[[float], float]


@dataclass(frozen=True)
class Schedule:
    # Shared by all the turns.
    seconds: float
    # By default, as many as there is time for: short turns leave the least room for drift.
    rounds: int | None = None

    def rounds_for(self, contestants: int, slowest_call: float) -> int:
        turn = max(SHORTEST_TURN_SECONDS, 3 * slowest_call)
        fitting = int(self.seconds / contestants / turn)
        return self.rounds or min(max(fitting, FEWEST_ROUNDS), MOST_ROUNDS)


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


def time_calls(call: Callable[[], object], seconds: float) -> float:
    deadline = time.perf_counter() + seconds
    samples = [elapsed(call)]
    while time.perf_counter() + samples[-1] / 2 < deadline:
        samples.append(elapsed(call))
    # The start of a turn wakes threads and refills caches. A call that fills the whole turn is
    # too long to notice either.
    warm_up = (len(samples) + 2) // 4
    return median(samples[warm_up:])


def _waited_seconds() -> float:
    """How long this process's threads have been ready to run, while other work had the cores."""
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        # A thread may end meanwhile.
        with suppress(OSError):
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9


class Contention:
    """Notices a busy machine, which no control cancels: it does not slow all code alike."""

    def __init__(self) -> None:
        self._waited = self._passed = 0.0

    def watch(self, turn: Turn, seconds: float) -> float:
        waited, start = _waited_seconds(), time.perf_counter()
        result = turn(seconds)
        self._passed += time.perf_counter() - start
        self._waited += max(0, _waited_seconds() - waited)
        return result

    @property
    def waiting(self) -> float:
        """The threads' time spent waiting for a core, over the turns' time."""
        return self._waited / self._passed if self._passed else 0.0


def take_turns(turns: Mapping[str, Turn], schedule: Schedule) -> dict[str, list[float]]:
    """Returns each contestant's time for a call in each round, in seconds."""
    slowest = max(turn(0) for turn in turns.values())
    rounds = schedule.rounds_for(len(turns), slowest)
    times: dict[str, list[float]] = {name: [] for name in turns}
    order = list(turns)
    for _ in range(rounds):
        for name in order:
            settle()
            times[name].append(turns[name](schedule.seconds / rounds / len(turns)))
        order = order[1:] + order[:1]
    return times


def median_seconds(
    calls: Mapping[str, Callable[[], object]], schedule: Schedule
) -> dict[str, float]:
    times = take_turns({name: partial(time_calls, call) for name, call in calls.items()}, schedule)
    return {name: median(turns) for name, turns in times.items()}
