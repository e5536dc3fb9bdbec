"""Every collective and two models, on each engine."""

import itertools
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.graphs import assert_close
from tests.ranks import cases
from tests.ranks.jobs import Case, check_cases


@pytest.mark.parametrize("ranks", [2, 4])
def test_local_ranks(tensmith, tmp_path, ranks):
    check_cases(cases.every_case(tensmith, ranks), tmp_path)


def test_text_and_plain_bytecode(tensmith, tmp_path):
    forms = [cases.from_jax(tensmith, "collectives", 4, form) for form in (".mlir", ".mlirbc")]
    check_cases(forms, tmp_path)


@pytest.mark.parametrize("target", ["vulkan", "portable"])
def test_other_targets(tensmith, tmp_path, needs, target):
    needs(target)
    tensmith.target = "vulkan:local" if target == "vulkan" else target
    exported = [cases.from_jax(tensmith, name, 2) for name in ("training", "collectives")]
    check_cases([cases.transfers(tensmith, 2), *exported], tmp_path)


def test_a_lone_rank_needs_no_launcher(tensmith, monkeypatch):
    monkeypatch.setenv("TENSMITH_MPI_LIBRARY", "absent.so")
    w = cases.Writer(1)
    x = w.values("f32", 3)
    w.op("all_reduce", f"replica_groups = {cases.dense([[0]])}", x, x, cases.region("add", "f32"))
    np.testing.assert_array_equal(tensmith.run(w.case(tensmith, "alone").module, [x[0]]), x)


def test_one_rank_on_cuda_with_real_nccl(cuda, tensmith, monkeypatch):
    """NCCL allows only one rank on a GPU. The kernels around each op show a missing wait."""
    for name, value in {"DEBUG": "INFO", "DEBUG_SUBSYS": "COLL", "DEBUG_FILE": "log"}.items():
        monkeypatch.setenv(f"NCCL_{name}", value)
    tensmith.target, w = "cuda", cases.Writer(1)
    groups, add = f"replica_groups = {cases.dense([[0]])}", cases.region("add", "ELEMENT")
    axes = "split_dimension = 0, concat_dimension = 0, split_count = 1"
    ops = {
        "all_reduce": f"{add} {{{groups}}}",
        "reduce_scatter": f"{add} {{{groups}, scatter_dimension = 0}}",
        "all_gather": f"{{{groups}, all_gather_dim = 0}}",
        "all_to_all": f"{{{groups}, {axes}}}",
        "collective_broadcast": f"{{{groups}}}",
        "collective_permute": f"{{source_target_pairs = {cases.dense([[0, 0]])}}}",
    }
    for (op, rest), element, size in itertools.product(
        ops.items(), ("f32", "f16", "i64"), (3, 1 << 21)
    ):
        x = w.values(element, size)
        text = f"""%y_own = stablehlo.multiply %x, %x : OPERAND
            %y_all = "stablehlo.{op}"(%y_own) {rest} : (OPERAND) -> RESULT
            %y = stablehlo.add %y_all, %x : RESULT"""
        w.add(text.replace("ELEMENT", element), x, x * x + x)
    case = w.case(tensmith, "alone")
    results = tensmith.run(case.module, case.inputs[0], outputs=len(w.outputs))
    assert_close(results, case.outputs[0], tolerance=0)
    used = set(re.findall(r"(\w+): opCount", Path("log").read_text()))
    assert used == {"AllReduce", "ReduceScatter", "AllGather", "Broadcast", "Send", "Recv"}


def test_nccl_is_asked_for_the_right_transfers(tensmith, tmp_path, monkeypatch):
    """The GPU is a fake that only copies, and NCCL a fake over MPI."""
    flags = "-std=c23", "-shared", "-fPIC"
    mpi = subprocess.check_output(["pkg-config", "--cflags", "--libs", "ompi-c"], text=True).split()
    driver, nccl = ROOT / "tests/devices/fake_cuda.c", Path(__file__).with_name("fake_nccl.c")
    subprocess.run(["clang-22", driver, *flags, "-o", "libcuda.so.1"], check=True)
    subprocess.run(["clang-22", nccl, *flags, *mpi, "-o", "libnccl.so.2"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    tensmith.target = "cuda:sm_90"
    printed = check_cases([cases.transfers(tensmith, 4)], tmp_path)
    used = set(re.findall(r"nccl(?:(?!nccl)\w)+", printed))
    assert used == {
        f"nccl{op}" for op in ["AllReduce", "ReduceScatter", "AllGather", "Broadcast", "Send"]
    }


def test_small_sums_are_merged_and_large_ones_overlap_kernels(tensmith):
    def steps(module):
        bytecode = tensmith.inspect(module, "--bytecode")["bytecode"]
        code = re.sub(r"^import .*", "", bytecode, flags=re.M)
        return " ".join(re.findall(r"launch|all_sum 2 \d+|wait 0 \d+", code))

    training = steps(cases.from_jax(tensmith, "training", 2).module)
    assert re.findall(r"all_sum 2 (\d+)", training) == ["5"], training

    w = cases.Writer(2)
    x, groups = w.values("f32", 70_000), f"replica_groups = {cases.dense([[0, 1]])}"
    text = f"""%y_own = stablehlo.tanh %x : OPERAND
        %y_sum = "stablehlo.all_reduce"(%y_own) {cases.region("add", "f32")} {{{groups}}}
            : (OPERAND) -> RESULT
        %y = stablehlo.sine %y_sum : RESULT"""
    w.add(text, x, x)
    w.add(text, x, x)
    start = "launch all_sum 2 1"
    expected = f"{start} {start} wait 0 1 launch wait 0 0 launch"
    assert steps(w.case(tensmith, "two").module) == expected


def test_ranks_in_different_branches_keep_their_sums_paired(tensmith, tmp_path):
    w = cases.Writer(2)
    x, groups = w.values("f32", 70_000), f"replica_groups = {cases.dense([[0, 1]])}"

    def branch(first, second):
        add = f"{cases.region('add', 'f32')} {{{groups}}} : (OPERAND) -> RESULT"
        return f"""{{ %turned = stablehlo.reverse %x, dims = [0] : OPERAND
            %p = "stablehlo.all_reduce"({first}) {add}
            %q = "stablehlo.all_reduce"({second}) {add}
            %d = stablehlo.subtract %p, %q : RESULT
            stablehlo.return %d : RESULT }}"""

    text = f"""%id = stablehlo.replica_id : tensor<ui32>
        %which = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
        %y = "stablehlo.case"(%which) ({branch("%turned", "%x")}, {branch("%x", "%turned")})
            : (tensor<i32>) -> RESULT"""
    w.add(text, x, [(x[0, ::-1] + x[1]) - (x[0] + x[1, ::-1])] * 2)
    check_cases([w.case(tensmith, "branches")], tmp_path)


@pytest.fixture
def two_hosts(tmp_path, monkeypatch):
    """Flags for mpirun that put half of the ranks in each of two network namespaces."""
    names = [f"tensmith{os.getpid()}{side}" for side in "ab"]

    def ip(*words):
        return subprocess.run(["ip", *words], capture_output=True, text=True)

    made = [ip("netns", "add", name) for name in names]
    try:
        if any(result.returncode for result in made):
            pytest.skip(f"cannot make a network namespace: {made[0].stderr}")
        link = f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}"
        ip(*link.split()).check_returncode()
        for n, name in enumerate(names, 1):
            for step in f"address add 10.0.0.{n}/24 dev wire", "link set wire up", "link set lo up":
                ip("-n", name, *step.split()).check_returncode()
        # The first stands in for ssh. A host needs a name of its own, for its files in /tmp.
        scripts = {
            "remote": f"shift; exec ip netns exec {names[1]} unshare --uts"
            ' sh -c "hostname other; $*"',
            "launch": f'exec ip netns exec {names[0]} mpirun "$@"',
        }
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("TENSMITH_MPIRUN", str(tmp_path / "launch"))
        monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")
        monkeypatch.setenv("OMPI_MCA_plm_rsh_agent", str(tmp_path / "remote"))
        yield lambda ranks: ("--host", f"10.0.0.1:{ranks // 2},10.0.0.2:{ranks // 2}")
        [wire] = json.loads(ip("-n", names[1], "-json", "-stats", "link", "show", "wire").stdout)
        assert wire["stats64"]["rx"]["bytes"] > 4 * 70_000
    finally:
        for name in names:
            ip("netns", "delete", name)


@pytest.mark.parametrize("ranks", [2, 4])
def test_across_network_namespaces(tensmith, tmp_path, two_hosts, ranks):
    check_cases(cases.every_case(tensmith, ranks), tmp_path, *two_hosts(ranks))


def upstream_case(tensmith, name, text):
    """Upstream's `main` runs a grid of processes in its interpreter. Here each is a rank."""

    def array(literal, shape, element):
        sizes = [int(size) for size in shape.split("x")[:-1]]
        return np.broadcast_to(np.array(json.loads(literal), cases.TYPES[element]), sizes).copy()

    head, main = text.split("func.func @main()")
    tensor = r"dense<([^>]*)> : tensor<([\dx]*)(\w+)>"
    constants = re.findall(rf"(%\w+) = stablehlo.constant {tensor}", main)
    values = {value: array(*parts) for value, *parts in constants}
    checks = re.findall(rf"expect_eq_const %\w+#\d+, {tensor}", main)
    expected = iter([array(*parts) for parts in checks])
    operands = re.findall(r"%\w+", re.search(r'run_parallel"\(([^)]*)', main)[1])
    given = iter([values[operand] for operand in operands if operand in values])
    rows = re.findall(r"\[(@[^]]*)]", main[main.index("programs") :])
    functions = re.findall(r"@(\w+)", ",".join(rows))
    grid = f"mhlo.num_replicas = {len(rows)}, mhlo.num_partitions = {len(functions) // len(rows)}"
    head = re.sub(r"module @\w+", f"module attributes {{{grid}}}", head)
    # Upstream's sends go by way of a host. The receiver is the process after the sender.
    head = re.sub(
        r"handle = (\d), type = \d>,\s*is_host_transfer = true",
        lambda found: (
            "handle = 0, type = 1>, source_target_pairs = "
            + cases.dense([[2 * int(found[1]) - 2, 2 * int(found[1]) - 1]])
        ),
        head,
    )
    Path("piece.mlir").write_text(head + "}")
    module = tensmith.compile("piece.mlir")
    report = json.loads(tensmith("inspect", module, "--json").stdout)
    signatures = {function["name"]: function for function in report["functions"]}
    inputs = [[next(given) for _ in signatures[own]["inputs"]] for own in functions]
    outputs = [[next(expected) for _ in signatures[own]["results"]] for own in functions]
    assert checks and next(expected, None) is None
    return Case(name, module, inputs, outputs, functions)


def test_upstream_files(tensmith, shared, tmp_path):
    by_size = {}
    with tarfile.open(shared / "corpora/stablehlo/interpret.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            text = archive.extractfile(member).read().decode()
            if "run_parallel" not in text or re.search("infeed|printing", member.name):
                continue
            for n, piece in enumerate(text.split("// -----")):
                case = upstream_case(tensmith, f"{member.name}:{n}", piece)
                by_size.setdefault(len(case.inputs), []).append(case)
    assert sum(map(len, by_size.values())) == 27
    for own in by_size.values():
        check_cases(own, tmp_path)


@pytest.mark.full
def test_what_jax_exports_today(tensmith, tmp_path):
    pytest.importorskip("jaxlib")
    command = sys.executable, "-m", "tests.ranks.make_programs", tmp_path
    subprocess.run(command, cwd=ROOT, check=True)
    names = "training", "transformer", "collectives", "around"
    check_cases([cases.from_jax(tensmith, name, 4, folder=tmp_path) for name in names], tmp_path)
