"""examples/bare-metal, built by its Makefile and run on QEMU's boards."""

import re

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests.devices.small_models import from_corpus, int8_classifier
from tests.machines import MACHINES, call

EXAMPLE = ROOT / "examples/bare-metal"
each_board = pytest.mark.parametrize("board", ["cortex-m4", "cortex-m55", "riscv32"])
COMPILERS = {
    "cortex-m4": "arm-none-eabi-gcc -mcpu=cortex-m4",
    "riscv32": "riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32",
}
KERNEL_WITH_POINTERS = """
static const int first = 11, second = 22, *volatile table[] = {&first, &second};
void pick(int **buffers, long long *scalars, long long begin, long long end) {
  for (int i = begin; i < end; ++i)
    buffers[1][i] = *table[buffers[0][i]];
}
"""
CALLS_THE_KERNEL = """
func.func private @pick(tensor<3xi32>) -> tensor<3xi32>
func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
  %y = call @pick(%x) : (tensor<3xi32>) -> tensor<3xi32>
  return %y : tensor<3xi32>
}
"""


@pytest.fixture
def run(tmp_path):
    """Gives what the firmware prints. It is left in `tmp_path`."""

    def make(board, model, x, *variables, builds_runtime=False):
        x.tofile(tmp_path / "x.bin")
        variables += f"BOARD={board}", f"MODEL={model}", f"INPUT={tmp_path}/x.bin"
        variables += f"OUT={tmp_path}", f"TENSMITH={BUILD}/bin/tensmith"
        if not builds_runtime:
            # The M4's library runs on an M55 too, which saves a build.
            folder = MACHINES[f"cpu:{board}".replace("m55", "m4")].folder
            variables += (f"RUNTIME={folder}/lib/libtensmith-runtime.a",)
        return call("make", "--silent", "-C", EXAMPLE, "run", *variables)

    return make


def numbers(label, printed):
    return [int(word) for word in re.findall(r"-?\d+", re.search(f"{label}:.*", printed)[0])]


def section_sizes(file):
    rows = (line.split() for line in call("llvm-size-22", "-A", file).splitlines())
    return {row[0]: int(row[1]) for row in rows if row and row[0].startswith(".")}


def flash_bytes(file):
    sizes = section_sizes(file).items()
    return sum(
        size for name, size in sizes if name.startswith((".text", ".rodata", ".data", ".srodata"))
    )


@each_board
def test_an_int8_model(run, tensmith, tmp_path, board):
    model, x, expected = int8_classifier(tensmith, tmp_path)
    printed = run(board, model, x)
    assert numbers("output", printed) == expected.ravel().tolist()
    used, room = numbers("stack", printed)
    assert used < room

    symbols = call("llvm-nm-22", "--just-symbol-name", tmp_path / "firmware.elf").split()
    assert "tensmith_context_invoke" in symbols
    assert not [name for name in symbols if re.search("malloc|sbrk|pthread|_Znw", name)]
    # All but the model counts: the runtime, its messages, the C library and the example.
    rest = flash_bytes(tmp_path / "firmware.elf") - flash_bytes(tmp_path / "network.o")
    assert rest < 40_000


@each_board
def test_keyword_spotting_fits_in_48_kb(run, shared, tmp_path, board):
    model, x, expected = from_corpus(shared, "kws_ref_model", "noise")
    printed = run(board, model, x, "FLAGS=--shape=input_1=1x49x10x1")
    assert numbers("output", printed) == expected.ravel().tolist()
    used, room = numbers("stack", printed)
    assert used < room
    sizes = section_sizes(tmp_path / "firmware.elf")
    assert sizes[".stack"] + sizes.get(".data", 0) + sizes[".bss"] < 48_000


@pytest.mark.full
def test_the_makefile_builds_its_own_runtime(run, tensmith, tmp_path):
    model, x, expected = int8_classifier(tensmith, tmp_path)
    printed = run("cortex-m4", model, x, builds_runtime=True)
    assert numbers("output", printed) == expected.ravel().tolist()


@pytest.mark.parametrize("board", COMPILERS)
def test_an_ordinary_module_loads_on_32_bits(tensmith, tmp_path, board):
    """The kernel's table of pointers needs relocating."""
    tensmith.target = f"cpu:{board}"
    (tmp_path / "kernel.c").write_text(KERNEL_WITH_POINTERS)
    call(*COMPILERS[board].split(), "-O2", "-fPIC", "-c", "kernel.c", cwd=tmp_path)
    (tmp_path / "program.mlir").write_text(CALLS_THE_KERNEL)
    link = f"--link={tmp_path}/kernel.o"
    [picked] = tensmith.run(tmp_path / "program.mlir", [np.int32([1, 0, 1])], link)
    assert picked.tolist() == [22, 11, 22]


def functions_that_grow():
    """Each has more arguments, registers and working memory than the last."""
    text = ""
    for count in range(1, 21, 3):
        kind = f"tensor<{count}x7xf32>"
        arguments = ", ".join(f"%x{n}: {kind}" for n in range(count))
        text += f"func.func @f{count:02}({arguments}) -> ({kind}, {kind}) {{\n"
        text += f"%s0 = stablehlo.exponential %x0 : {kind}\n"
        for n in range(1, count + 1):
            text += f"%s{n} = stablehlo.add %s{n - 1}, %x{n - 1} : {kind}\n"
        text += f"%w = stablehlo.constant dense<{count}.0> : tensor<7x7xf32>\n"
        product = f"contracting_dims = [1] x [0] : ({kind}, tensor<7x7xf32>) -> {kind}"
        text += f"%y = stablehlo.dot_general %s{count}, %w, {product}\n"
        text += f"%z = stablehlo.dot_general %y, %w, {product}\n"
        text += f"return %z, %s1 : {kind}, {kind}\n}}\n"
    return text


def test_the_arena_that_the_header_gives_is_enough(run, tmp_path):
    (tmp_path / "functions.mlir").write_text(functions_that_grow())
    main = f"MAIN={ROOT}/tests/devices/in_arena.c"
    printed = run("cortex-m4", tmp_path / "functions.mlir", np.int8(0), main, "RAM=128K")
    [given] = re.findall(r"ARENA_BYTES (\d+)", (tmp_path / "network.h").read_text())
    # The bound allows for the worst order of calls, and for 64-bit pointers.
    assert int(given) / 5 < numbers("arena", printed)[0] <= int(given)
