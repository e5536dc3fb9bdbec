"""Finds the files that definitions name, and reads arrays from them."""

import hashlib
import io
import re
import shutil
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np

from bench.models.inputs import Array
from bench.paths import CACHE, cached, digest
from bench.records import SuiteError

STALL_SECONDS = 60


def _verify(path: Path, url: str, sha256: str | None) -> None:
    if sha256:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != sha256:
            raise SuiteError(f"{url}: its sha256 is {found}, not {sha256}")


def _download(url: str, path: Path) -> None:
    address = urlsplit(url)
    if address.scheme == "hf":
        from huggingface_hub import hf_hub_download

        name, _, file = address.path.lstrip("/").partition("/")
        shutil.copyfile(hf_hub_download(f"{address.netloc}/{name}", file), path)
        return
    try:
        with urllib.request.urlopen(url, timeout=STALL_SECONDS) as answer, path.open("wb") as copy:
            shutil.copyfileobj(answer, copy)
            if answer.length:
                raise SuiteError(f"{url}: the download was cut short")
    except (OSError, HTTPException) as error:
        raise SuiteError(f"{url}: {error}") from None


def locate(url: str, sha256: str | None = None, mirror: Path | None = None) -> Path:
    """A local file is used in place. `mirror` may have a copy of a download whose hash is known."""
    address = urlsplit(url)
    if address.scheme not in ("http", "https", "hf"):
        path = Path(unquote(address.path) if address.scheme == "file" else url).absolute()
        path.stat()
        _verify(path, url, sha256)
        return path
    name = re.sub(r"[^\w.-]|^\.|^$", "_", address.path.rpartition("/")[2])

    def fill(folder: Path) -> None:
        if sha256 and mirror and (mirror / name).exists():
            shutil.copyfile(mirror / name, folder / name)
        else:
            _download(url, folder / name)
        _verify(folder / name, url, sha256)

    return cached(CACHE / "downloads" / digest(url, sha256), fill) / name


def _load_arrays(path: Path, role: str) -> list[Array]:
    def number(name: str) -> int:
        found = re.fullmatch(rf"(.*/)?{role}_?(\d+)\.npy", name)
        return int(found[2]) if found else -1

    def in_order(names: list[str]) -> list[str]:
        return sorted((name for name in names if number(name) >= 0), key=number)

    if path.is_dir():
        return [np.load(path / name) for name in in_order([each.name for each in path.iterdir()])]
    if path.suffix.lower() in (".npy", ".npz"):
        loaded = np.load(path)
        return [loaded] if isinstance(loaded, np.ndarray) else list(loaded.values())
    with tarfile.open(path) as archive:
        members = filter(None, map(archive.extractfile, in_order(archive.getnames())))
        return [np.load(io.BytesIO(member.read())) for member in members]


def read_arrays(path: Path, role: str) -> list[Array]:
    """From a NumPy file, or from a folder or tar archive of ROLE_0.npy, ROLE_1.npy, ..."""
    try:
        arrays = _load_arrays(path, role)
    except (ValueError, EOFError, tarfile.TarError):
        raise SuiteError(f"{path}: expected NumPy arrays, or a folder or tar of them") from None
    if not arrays:
        raise SuiteError(f"{path}: it has no {role}_0.npy")
    return [np.asarray(x, x.dtype.newbyteorder("="), order="C") for x in arrays]


def write_arrays(folder: Path, role: str, arrays: list[Array]) -> list[Path]:
    paths = [folder / f"{role}_{index}.npy" for index in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    return paths
