"""Where the benchmarks find the build and keep what is slow to make."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TENSMITH_BUILD_DIR") or ROOT / "build").absolute()
IREE_STAND_INS = BUILD / "iree/bin"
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


def write_whole(path: Path, text: str) -> None:
    """An interruption leaves the old file, or none."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)


def digest(*facts: object, files: Iterable[Path] = ()) -> str:
    """Names some facts, by their text, and the contents of files."""
    total = hashlib.sha256(repr(facts).encode())
    for path in files:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]
