"""Where the benchmarks find the build and keep what is slow to make."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TENSMITH_BUILD_DIR") or ROOT / "build")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensmith"


def cached(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Returns `folder`, made by `fill` if need be. It appears whole or not at all."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            draft = Path(scratch, folder.name)
            draft.mkdir()
            fill(draft)
            # Another process may have made the same folder meanwhile.
            if not folder.exists():
                draft.rename(folder)
    return folder
