"""The command-line tool that the package carries."""

import os
import signal
import sys
from pathlib import Path

COMPILER = Path(__file__).parent / "bin/tensmith"
RUNTIME = COMPILER.with_name("tensmith-runtime")


def main() -> None:
    # Python ignores these, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    tool = COMPILER if COMPILER.exists() else RUNTIME
    os.execv(tool, [str(tool), *sys.argv[1:]])
