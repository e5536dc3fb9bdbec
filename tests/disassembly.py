"""The machine code of kernels."""

import re
import subprocess

ARM = 40  # As ELF numbers machines.
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\s+(\S+)\s*(.*)$", re.MULTILINE)
BRANCH_TARGET = re.compile(r"0x([0-9a-f]+) <")


def inner_loops(elf):
    """The loops with no branch inside, as lists of instructions."""
    command = ["llvm-objdump-22", "--disassemble", "--no-show-raw-insn", elf]
    # Stripping has taken the marks that tell Thumb from Arm.
    if elf.read_bytes()[18] == ARM:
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
