"""Names a compilation by all that decides its result."""

import hashlib
import mmap
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tensmith import _native
from tensmith._model import map_file
from tensmith._tool import COMPILER

# ONNX names a file of weights in an entry {1: "location", 2: path}. Bytes that only look like one
# add a file to the key, which is harmless.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")
_PROCESSOR = re.compile(r"^(?:vendor_id|cpu family|model|model name|cache size|flags)\s*:.*", re.M)


def _side_files(model: bytes | mmap.mmap, folder: Path) -> list[Path]:
    names = set()
    for entry in _LOCATION.finditer(model):
        length = sum((byte & 0x7F) << 7 * n for n, byte in enumerate(entry[1]))
        names.add(os.fsdecode(model[entry.end() : entry.end() + length]))
    return [folder / name for name in sorted(names) if os.path.isfile(folder / name)]  # noqa: PTH113


def _inputs_of(model: Path) -> list[Path]:
    return [model, *_side_files(map_file(model), model.parent)]


def _plugins() -> list[Path]:
    folders = filter(None, os.environ.get("TENSMITH_PLUGIN_PATH", "").split(":"))
    return [path for folder in folders for path in sorted(Path(folder).glob("tensmith-*.so"))]


def stamp_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def is_cacheable(model: Path | bytes, flags: list[str]) -> bool:
    """False of a program that names shaders, whose files only the compiler can find."""
    if not re.search("vulkan|metal|cuda", " ".join(flags), re.IGNORECASE):
        return True
    return (model if isinstance(model, bytes) else map_file(model)).find(b"executable.object") < 0


class Fingerprint:
    def __init__(self, model: Path | bytes, flags: list[str], objects: list[Path]) -> None:
        self._files = [*(_inputs_of(model) if isinstance(model, Path) else []), *objects]
        self._files += _plugins()
        self._stamps = list(map(stamp_of, self._files))
        digest = hashlib.sha256()
        for part in self._parts(model, flags):
            digest.update(len(part).to_bytes(8))
            digest.update(part)
        self.key = digest.hexdigest()

    def is_current(self) -> bool:
        """Whether the files are still those that the key stands for."""
        return self._stamps == list(map(stamp_of, self._files))

    def _parts(self, model: Path | bytes, flags: list[str]) -> Iterator[bytes | mmap.mmap]:
        # The stamp tells apart two builds of one version.
        yield repr((_native.version, stamp_of(COMPILER), flags)).encode()
        # The default target is this very processor, and machines may share a home folder.
        with Path("/proc/cpuinfo").open() as description:
            yield repr(_PROCESSOR.findall(description.read(1 << 13).partition("\n\n")[0])).encode()
        if any(re.search(r":\s*local|=\s*cuda\W*$", flag, re.IGNORECASE) for flag in flags):
            yield subprocess.check_output([COMPILER, "devices", "--targets"])
        if isinstance(model, bytes):
            yield model
        yield from map(map_file, self._files)
