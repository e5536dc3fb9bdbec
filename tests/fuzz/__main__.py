"""Fuzzes the parsers; `make fuzz` builds what it needs. See docs/trust.md."""

import argparse
import hashlib
import re
import subprocess
import sys
from pathlib import Path

from bench.paths import ROOT

FOLDER = ROOT / "build-fuzz"
FINDS = Path(__file__).with_name("finds")
MOST_SEED_BYTES = 24 << 10
MOST_SEEDS = 1500
VALUES = [
    "2x2xf32=[1 2][3 4]",
    "x=2x1xi8=-1,0x7f\nf32=f32=-inf",
    "1.5e3\nnan",
    "2x0xbf16",
    "i1=true",
]


def is_module(content):
    return content.startswith(b"\x89TSM")


# What each target takes of a file: the whole of it, a part, or nothing.
SEEDS = {
    "module": lambda path, content: is_module(content) and content,
    "bytecode": lambda path, content: is_module(content) and b"portable" in content and content,
    "elf": lambda path, content: b"".join(content.partition(b"\x7fELF")[1:]),
    "irpa": lambda path, content: content.startswith(b"IRPA") and content,
    "safetensors": lambda path, content: ".safetensors" in path.suffixes and content,
    "gguf": lambda path, content: content.startswith(b"GGUF") and content,
    "npy": lambda path, content: path.suffix == ".npy" and len(content) < 256 and content,
    "values": lambda path, content: None,
    "onnx": lambda path, content: path.suffix == ".onnx" and content,
    "tflite": lambda path, content: path.suffix == ".tflite" and content,
    "stablehlo": lambda path, content: (
        re.search(rb"stablehlo|StableHLO|!torch", content) and ".py" not in path.suffix and content
    ),
}


def sow(target, corpus, folders):
    """Adds the small files under `folders`, in an order that is as good as random."""
    seeds = {b"\x0b" + value.encode() for value in VALUES if target == "values"}
    for path in (path for folder in folders for path in folder.rglob("*")):
        if path.is_file() and path.stat().st_size <= MOST_SEED_BYTES:
            seeds.add(SEEDS[target](path, path.read_bytes()) or b"")
    for name, seed in sorted((hashlib.sha1(s).hexdigest(), s) for s in seeds)[:MOST_SEEDS]:
        (corpus / name).write_bytes(seed)


def fuzz(target, seconds, seed_folders):
    corpus, found = FOLDER / "corpus" / target, FOLDER / "finds" / target
    for folder in corpus, found:
        folder.mkdir(parents=True, exist_ok=True)
    if not any(corpus.iterdir()):
        sow(target, corpus, seed_folders)
    flags = f"-max_total_time={seconds}", f"-max_len={MOST_SEED_BYTES}", "-timeout=20"
    flags += "-malloc_limit_mb=1000000", "-rss_limit_mb=2048", f"-artifact_prefix={found}/"
    # Short inputs first. libFuzzer turns this off when it finds a custom mutator.
    flags += ("-len_control=100",)
    command = (
        FOLDER / "bin/tensmith-fuzz",
        f"--target={target}",
        *flags,
        corpus,
        *FINDS.glob(target),
    )
    log = FOLDER / f"{target}.log"
    with log.open("w") as file:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stderr=file).returncode
    if done := re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log.read_text(errors="replace")):
        print(f"{target}: {int(done[1]):,} inputs, {int(done[2]):,} edges", flush=True)
    if status:
        print(f"{target}: a find is in {found}, and its report in {log}", flush=True)
    return status == 0


parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", help=f"of {', '.join(SEEDS)}; by default all")
parser.add_argument("--seconds", type=int, default=600, help="for each target")
parser.add_argument("--seeds", type=Path, default=FOLDER / "seeds", help="a folder of valid files")
arguments = parser.parse_args()
if unknown := set(arguments.targets) - set(SEEDS):
    parser.error(f"no such target: {', '.join(unknown)}")
folders = arguments.seeds, ROOT / "tests"
verdicts = [fuzz(target, arguments.seconds, folders) for target in arguments.targets or SEEDS]
sys.exit(not all(verdicts))
