"""The same command lines, given to IREE's tools and to ours."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from tests.iree.conftest import PROGRAM
from tests.iree.test_stand_ins import MIXED, TYPES
from tests.parameters.test_external_weights import MATMUL, W, named

pytestmark = pytest.mark.full

FLOATS = ["f16", "bf16", "f32", "f64", "f8E5M2", "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ"]
INTEGERS = [f"{sign}i{bits}" for sign in ("", "s", "u") for bits in (8, 16, 32, 64)]
TARGET = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"]


def declaration(choose, name):
    element = choose.choice([*FLOATS, *INTEGERS, "i1", "cf64"])
    if element in FLOATS:
        value = choose.choice([0, 1.5, -3, 0.1, round(choose.uniform(-99, 99), 3)])
    elif element in INTEGERS:
        value = choose.randrange(0 if element[0] == "u" else -128, 128)
    else:
        value = "01" if element == "i1" else choose.randbytes(8).hex()
    shape = "".join(f"{choose.choice([1, 2, 3, 17, 64])}x" for _ in range(choose.randrange(4)))
    kind = choose.choice(["data", "splat"])
    # IREE 3.14 fails to write data that repeats more than one byte.
    has_value = choose.random() < 0.8 and (kind == "splat" or re.search(r"f8|i8|i1$", element))
    return f"--{kind}={name}={shape}{element}" + f"={value}" * bool(has_value)


@pytest.mark.parametrize("seed", range(60))
def test_archives_are_the_same(ours, theirs, seed):
    choose = random.Random(seed)
    names = [f"{'w.' * choose.randrange(9)}{n}" for n in range(choose.randint(1, 7))]
    create = [declaration(choose, name) for name in names]
    create += choose.choice([[], [f"--alignment={2 ** choose.randrange(4, 13)}"]])
    edits = ["--strip", *(f"--{edit}" for edit in (f"rename={names[0]}=new", f"splat={names[-1]}"))]
    convert = ["--parameters=s=create0.irpa", *choose.sample(edits, choose.randrange(3))]
    convert += [f"--exclude={choose.choice(names)}"] * choose.randrange(2)
    for tool, flags in [("create", create), ("convert", convert)]:
        files = Path(f"{tool}0.irpa"), Path(f"{tool}1.irpa")
        listing = theirs(f"{tool}-parameters", *flags, f"--output={files[0]}").stdout
        assert ours(f"{tool}-parameters", *flags, f"--output={files[1]}").stdout == listing
        assert files[1].read_bytes() == files[0].read_bytes()
    both = ["dump-parameters", "--parameters=s=create1.irpa", "--parameters=convert0.irpa"]
    assert ours(*both).stdout == theirs(*both).stdout


CALLS = [
    MIXED,
    [*MIXED, "--device=local-sync", "--output=-", "--output=+b.npy", "--output=-", "--output=@d"],
    TYPES,
    [*TYPES, "--output=@a.npy", "--output=@z.npy", "--output=@e", *["--output="] * 4],
    ["--function=negate", "--input=@x.npy", "--task_topology_group_count=2"],
    ["--function=negate", "--input=*x.npy", "--output=@y.npy"],
    ["--function=negate", "--input=2x2x3xf32=1", "--output_max_element_count=4"],
    ["--function=negate", "--input=2x3x0xf32"],
    ["--function=negate", "--input=1x1x2xf32=3 4", "--expected_output=1x1x2xf32=-3 -4.00001"],
    ["--function=third", "--input=f32=1"],
    ["--function=into", "--input=4xf32=3", "--input=&4xf32"],
    ["--function=nothing"],
]


def script(tools, folder):
    """What is printed and written."""
    folder.mkdir()
    np.save(folder / "x.npy", np.random.default_rng(0).standard_normal((3, 20, 30), np.float32))
    (folder / "p.mlir").write_text(named("flow", MATMUL))

    def run(*words):
        return tools(*words, cwd=folder).stdout

    run("compile", PROGRAM, *TARGET, "-o", "../m")
    seen = [run("run-module", "--module=../m", *flags) for flags in CALLS]
    timing = ["--benchmark_min_time=3x", "--benchmark_repetitions=2", "--benchmark_format=json"]
    for flags in (MIXED, ["--batch_size=2", "--time_unit=ns"]):
        rows = json.loads(run("benchmark-module", "--module=../m", *timing, *flags))["benchmarks"]
        seen += [(list(row), row["name"], row["iterations"], row["time_unit"]) for row in rows]

    run("compile", "p.mlir", "--iree-hal-target-device=local", "-o", "../m",
        "--iree-hal-local-target-device-backends=llvm-cpu")  # fmt: skip
    seen += [
        run("run-module", "--module=../m", "--parameters=model=../w.irpa", "--input=2x3xf32=2")
    ]
    return seen + sorted((path.name, path.read_bytes()) for path in folder.iterdir())


def test_one_script_works_with_either(ours, theirs, tensmith):
    np.save("w.npy", W)
    tensmith("params", "create", "--splat=first=3xi8", "-o", "w.irpa")
    tensmith("params", "create", "--append", "--data=w=@w.npy", "-o", "w.irpa")
    expected = script(theirs, Path("theirs"))
    assert "recompile its source" in ours("run-module", "--module=m", status=1).stderr
    for got, wanted in zip(script(ours, Path("ours")), expected, strict=True):
        assert got == wanted
