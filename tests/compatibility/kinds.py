"""The kinds of module that are kept of each release."""

from pathlib import Path

RELEASES = Path(__file__).with_name("releases")
ARCHIVES = "weights.irpa", "weights.safetensors", "weights.gguf", "packed.irpa"
BOARDS = "riscv32", "cortex-m4", "cortex-m55"
# By the file's stem: the target, and other flags for the compiler.
KINDS = {
    "x86-64": ["cpu:x86-64"],
    "system": ["cpu:x86-64-v2", "--loader=system"],
    "portable": ["portable"],
    "vulkan": ["vulkan"],
    "cuda": ["cuda:sm_75"],
} | {name: [f"cpu:{name}"] for name in ("aarch64", "riscv64", *BOARDS)}
