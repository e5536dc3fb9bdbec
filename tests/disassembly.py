"""The machine code in a module."""

import re
import subprocess

INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\s+(\S+)\s*(.*)$", re.MULTILINE)
BRANCH_TARGET = re.compile(r"0x([0-9a-f]+) <")


def inner_loops(module):
    """The loops with no branch inside, in a module's first variant, as lists of instructions."""
    contents = module.read_bytes()
    elf = module.with_suffix(".elf")
    elf.write_bytes(contents[contents.index(b"\x7fELF") :])
    command = ["llvm-objdump-22", "--disassemble", "--no-show-raw-insn", elf]
    # Stripping has taken the marks that tell Thumb from Arm.
    if elf.read_bytes()[18] == 40:
        command += ["--triple=thumbv8.1m.main", "--mattr=+mve.fp,+fp64"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    loops, run = [], {}
    for address, name, operands in INSTRUCTION.findall(listing):
        run[int(address, 16)] = f"{name} {operands}"
        if (target := BRANCH_TARGET.search(operands)) and not re.match("adr|v?ldr|[dw]ls", name):
            if (start := int(target[1], 16)) in run:
                loops.append([text for at, text in run.items() if at >= start])
            run = {}
    return loops
