"""Compiled modules on disk. Any number of processes may share the folder."""

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tensmith._errors import Error
from tensmith._model import FilePath, Image

# Only files with such names are ever removed.
_ENTRY_PATTERN = "[0-9a-f]" * 64 + ".tsm"


@dataclass(frozen=True)
class Cache:
    """Where `compile` keeps modules. Past the limit, those used longest ago are removed.

    The default folder is tensmith/modules in $XDG_CACHE_HOME, or else in ~/.cache.
    """

    __module__ = "tensmith"

    folder: FilePath | None = None
    limit_bytes: int = 4 << 30


class Entry:
    """One module's place in a cache. A cache that cannot be read or written only costs time."""

    def __init__(self, cache: Cache, key: str) -> None:
        default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "tensmith/modules")
        self._folder = Path(os.path.expanduser(cache.folder or default)).absolute()  # noqa: PTH111
        self._limit_bytes = cache.limit_bytes
        self._path = self._folder / f"{key}.tsm"

    def find(self) -> Image | None:
        try:
            image = Image.of_file(self._path)
        except (OSError, Error):
            return None
        with contextlib.suppress(OSError):
            os.utime(self._path)
        return image

    def workspace(self) -> tempfile.TemporaryDirectory[str]:
        """A folder from which `keep` can take a module without a copy."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return tempfile.TemporaryDirectory(prefix=".partial-", dir=self._folder)
        except OSError:
            return tempfile.TemporaryDirectory()

    def keep(self, module: Path) -> None:
        with contextlib.suppress(OSError):
            if module.stat().st_size <= self._limit_bytes:
                module.replace(self._path)
            self._trim()

    def _trim(self) -> None:
        entries = []
        for path in self._folder.glob(_ENTRY_PATTERN):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self._limit_bytes:
                path.unlink(missing_ok=True)
