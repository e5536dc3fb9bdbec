"""Runs random programs against ONNX Runtime. docs/verifying.md describes it."""

import argparse
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.conftest import BUILD, ROOT
from tests.generated.search import Search, targets_of, within_reach
from tests.generated.trial import Runner
from tests.machines import machine_for

# Dumping a program's IR costs time, so few do so once everything has been seen.
SAMPLE = 50


def seed_range(text):
    first, end = map(int, text.split(":"))
    return range(first, end)


def require_working(target):
    """Otherwise every seed would fail, and be saved as a find."""
    digits = ROOT / "examples/digits"
    command = [BUILD / "bin/tensmith", "run", f"--input=@{digits}/sample.npy"]
    if machine := machine_for(target):
        print(f"running the runtime in {machine.folder} under QEMU")
        command[1:] = "compile", "-o", "-"
    command += digits / "digits.onnx", f"--target={target}"
    if status := subprocess.call(command, stdout=subprocess.DEVNULL):
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser("python -m tests.generated", description=__doc__)
    parser.add_argument("seeds", type=seed_range, metavar="FIRST:END", help="END is not run")
    parser.add_argument("--target", default="cpu", help="cpu takes each level in turn")
    parser.add_argument("--finds", type=Path, default=BUILD / "finds", help="where failures go")
    options = parser.parse_args()
    require_working(targets_of(options.target)[0])
    interrupts = []
    signal.signal(signal.SIGTERM, lambda *_: interrupts.append(True))
    wanted, ran, failed = within_reach(options.target), 0, 0
    with tempfile.TemporaryDirectory() as scratch, Runner(scratch) as runner:
        search = Search(runner, options.target, options.finds)
        try:
            for seed in options.seeds:
                looks_inside = seed % SAMPLE == 0 or not wanted <= search.reached.keys()
                if found := search.try_seed(seed, looks_inside):
                    print(*found, sep="\n  saved in ", flush=True)
                ran, failed = ran + 1, failed + bool(found)
                if interrupts:
                    break
        except KeyboardInterrupt:
            pass
    print("reached:", ", ".join(f"{name} {n}" for name, n in sorted(search.reached.items())))
    print("not reached:", ", ".join(sorted(wanted - search.reached.keys())) or "nothing")
    start = options.seeds.start
    totals = f"{ran - failed - search.skipped} clean, {failed} failed, {search.skipped} skipped"
    print(f"{options.target}, seeds {start}:{start + ran}: {totals}")
    return 1 if failed else 0


sys.exit(main())
