"""Runs work in another process, so that its memory, threads, chatter or crash stay there."""

import multiprocessing
import os
import re
import resource
import signal
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import ParamSpec, TypeVar

from bench.records import SuiteError
from bench.timing import elapsed

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

TOOL_LIMIT_SECONDS = 1800
PROCESS_LIMIT_SECONDS = 2 * TOOL_LIMIT_SECONDS

# A child's peak memory starts at its parent's, so children come from a server that stays small.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["numpy"])


class CrashError(SuiteError):
    """The process ended with no answer."""


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).strip()[:400]


def reason_for(error: Exception) -> str:
    is_plain = isinstance(error, SuiteError | OSError | RuntimeError)
    return one_line(str(error) if is_plain else f"{type(error).__name__}: {error}")


def _ending(status: int) -> str:
    return signal.strsignal(-status) or "killed" if status < 0 else f"exit status {status}"


def run_tool(*command: str | Path) -> str:
    """Gives what it prints, or raises the line that best says why it failed."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=TOOL_LIMIT_SECONDS,
    )
    if done.returncode == 0:
        return done.stdout
    lines = [line for line in (done.stdout + done.stderr).splitlines() if line.strip()]
    errors = [line.removeprefix("error: ") for line in lines if re.search("error:|FAILED", line)]
    said = next(iter(errors or lines[-1:]), "")
    if said and done.returncode > 0:
        raise SuiteError(said)
    raise SuiteError(f"{Path(command[0]).name}: {_ending(done.returncode)}. {said}")


def _serve(work: Callable[[], object], log: Path, answers: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Its temporary files then go with the log, however it ends.
    tempfile.tempdir = str(log.parent)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        answers.send(work())
    except Exception as error:
        answers.send(SuiteError(reason_for(error)))


def isolated(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Any failure comes back as a SuiteError."""
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as scratch, ours:
        log = Path(scratch, "log")
        log.touch()
        work = partial(function, *args, **kwargs)
        process = _PROCESSES.Process(target=_serve, args=(work, log, theirs))
        with theirs:
            process.start()
        try:
            if not ours.poll(PROCESS_LIMIT_SECONDS):
                raise CrashError(f"it did not finish within {PROCESS_LIMIT_SECONDS} seconds")
            answer: Result | SuiteError = ours.recv()
        except EOFError:
            process.join()
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise CrashError(f"{_ending(process.exitcode or 0)}. {last_words}") from None
        finally:
            process.kill()
            process.join()
    if isinstance(answer, SuiteError):
        raise answer
    return answer


def _cost_here(*command: str | Path) -> tuple[float, int]:
    seconds = elapsed(lambda: run_tool(*command))
    return seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


def cost_of_tool(*command: str | Path) -> tuple[float, int]:
    """Its seconds and its peak in bytes. A process knows only its largest child's peak."""
    return isolated(_cost_here, *command)


def peak_bytes() -> int:
    """The most memory that this process has had resident, mapped files included."""
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def reset_peak() -> int | None:
    """Lowers the peak to what is resident now, and gives that. Some sandboxes cannot."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return peak_bytes()
