"""Times several calls in alternating turns, so that the machine's drift hits them all alike."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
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
