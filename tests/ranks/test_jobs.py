"""Launching from the command line, and the ways in which a job can go wrong."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import tensmith as package
from safetensors.numpy import save_file

from tests.conftest import BUILD, ROOT
from tests.ranks import cases
from tests.ranks.jobs import mpirun
from tests.tutorials import follow

TOOL = BUILD / "bin/tensmith-runtime"
SUM = (ROOT / "examples/ranks/sum.mlir").read_text()


@pytest.fixture
def compile_text(tensmith):
    def run(text):
        Path("program.mlir").write_text(text)
        return tensmith.compile("program.mlir")

    return run


def test_the_page_prints_what_it_shows(vulkan, tmp_path):
    follow("scaling.md", tmp_path)


def test_each_rank_maps_its_own_half_of_the_weights(tensmith):
    case = cases.from_jax(tensmith, "transformer", 2)
    [main] = json.loads(tensmith("inspect", case.module, "--json").stdout)["functions"]
    names = [port["name"] for port in main["inputs"]]
    for rank, inputs in enumerate(case.inputs):
        weights = dict(zip(names, inputs, strict=True))
        np.save("x.npy", weights.pop("inputs['x']"))
        assert sum(weight.size for weight in weights.values()) == 2 * 12 * 8 * 8 // 2
        save_file(weights, f"weights{rank}.safetensors")
    flags = "--parameters=weights{rank}.safetensors", "--input=@x.npy", "--output=@y{rank}.npy"
    mpirun("-n", 2, TOOL, "run", case.module, *flags)
    for rank, [expected] in enumerate(case.outputs):
        np.testing.assert_allclose(np.load(f"y{rank}.npy"), expected, atol=1e-5)

    save_file({names[0]: np.ones(3, "f")}, "wrong.safetensors")
    error = tensmith("run", case.module, "--parameters=wrong.safetensors", status=1).stderr
    assert "wrong.safetensors" in error and names[0] in error


def test_a_wrong_number_of_ranks(tensmith, compile_text):
    module = compile_text(SUM)
    error = tensmith("run", module, "--input=1", status=1).stderr
    assert "the module is for 2 ranks, and the job has 1; start it with mpirun -n 2" in error
    printed = mpirun("-n", 3, TOOL, "run", module, "--input=3xf32=1", succeeds=False)
    assert "the module is for 2 ranks, and the job has 3" in printed and "result0" not in printed


def test_different_modules(compile_text):
    compile_text(SUM).rename("0.tsm")
    compile_text(SUM.replace("stablehlo.add", "stablehlo.multiply")).rename("1.tsm")
    printed = mpirun("-n", 2, TOOL, "run", "{rank}.tsm", "--input=3xf32=1", succeeds=False)
    assert "ranks 0 and 1 have different modules" in printed and "result0" not in printed


def test_different_shapes(compile_text):
    module = compile_text(SUM.replace("3xf32", "?xf32"))
    printed = mpirun("-n", 2, TOOL, "run", module, "--input=1{rank}xf32=1", succeeds=False)
    assert "the ranks' tensors differ in shape" in printed and "result0" not in printed


def test_shapes_may_differ_between_groups(compile_text):
    text = SUM.replace("3xf32", "?xf32").replace(cases.dense([[0, 1]]), cases.dense([[0], [1]]))
    printed = mpirun("-n", 2, TOOL, "run", compile_text(text), "--input=1{rank}xf32=1")
    assert "10xf32" in printed and "11xf32" in printed


def test_one_process_compiles_for_many():
    model = package.compile(SUM, cache=None)
    model.save("sum.tsm")
    for use in lambda: model([1, 2, 3]), lambda: package.load("sum.tsm"):
        with pytest.raises(ValueError, match="for 2 ranks"):
            use()


def test_a_message_must_fit_its_receiver(tensmith):
    cases.transfers(tensmith, 2)
    text = Path("transfers.mlir").read_text()
    Path("bad.mlir").write_text(text.replace("-> (tensor<70000xf32>, !", "-> (tensor<8xf32>, !"))
    error = tensmith("compile", "bad.mlir", "-o", "bad.tsm", status=1).stderr
    assert "has the types that are sent" in error


def test_a_benchmark_needs_a_number_of_calls(compile_text):
    command = "-n", 2, TOOL, "benchmark", compile_text(SUM)
    assert "give their number" in mpirun(*command, succeeds=False)
    assert mpirun(*command, "--benchmark_min_time=7x").count("BM_main") == 2


FAILING = """
import contextlib, os, sys, tensmith
def scale(x):
    if tensmith.rank() == 1 and x[0] == 2:
        raise ValueError("out of luck")
    return x
model = tensmith.load(sys.argv[1], imports={"scale": scale})
model([1, 1, 1])
if tensmith.rank() == 1:
    exec(sys.argv[2])
try:
    print("finished", model([2, 2, 2]))
except ValueError:
    model([3, 3, 3])
"""


@pytest.mark.parametrize(
    ("fate", "message"),
    [
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("sys.exit(0)", "rank 0: rank 1 has exited without making the same calls"),
        ("with contextlib.suppress(ValueError): model([1])", "expected shape [3], got [1]"),
        ("pass", 'rank 1: import "scale"'),
    ],
)
def test_a_rank_that_fails_ends_the_job(compile_text, fate, message):
    text = SUM.replace('%sum = "stablehlo.all_reduce"(%x)', '%sum = "stablehlo.all_reduce"(%y)')
    text = text.replace("%sum =", "%y = call @scale(%x) : (tensor<3xf32>) -> tensor<3xf32>\n%sum =")
    declaration = "func.func private @scale(tensor<3xf32>) -> tensor<3xf32>\nfunc.func @main"
    module = compile_text(text.replace("func.func @main", declaration))
    Path("rank.py").write_text(FAILING)
    printed = mpirun("-n", 2, sys.executable, "rank.py", module, fate, succeeds=False)
    assert message in printed and "finished" not in printed


def test_an_untrusted_module_may_not_communicate(tensmith):
    module = tensmith.compile(ROOT / "examples/ranks/sum.mlir", "--target=portable")
    error = tensmith("run", module, "--portable-only", "--input=1", status=1).stderr
    assert "not trusted may not have collectives" in error


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([[0, 2]], "replica_groups has process 2, but the module's mhlo.num_replicas"),
        ([[0, 0]], "replica_groups has a process twice"),
        ([[0, -1]], "replica_groups must have every process"),
    ],
)
def test_wrong_groups(tensmith, groups, message):
    Path("bad.mlir").write_text(SUM.replace(cases.dense([[0, 1]]), cases.dense(groups)))
    error = tensmith("compile", "bad.mlir", "-o", "bad.tsm", status=1).stderr
    assert "bad.mlir:4:" in error and message in error


TORCH = """
import torch, torch.distributed as dist, torch.distributed._functional_collectives as fc, tensmith

rank = tensmith.rank()
dist.init_process_group("gloo", "file://" + __file__ + ".store", rank=rank, world_size=2)
world = dist.group.WORLD

class Collectives(torch.nn.Module):
    def forward(self, x):
        return (
            *(fc.all_reduce(x, op, world) + 1 for op in ("sum", "avg", "max", "product")),
            *(y + 1 for y in fc.all_reduce_coalesced([x, x[0]], "min", world)),
            fc.all_gather_tensor(x, 1, world) + 1,
            fc.reduce_scatter_tensor(x, "sum", 0, world) + 1,
            fc.all_to_all_single(x, None, None, world) + 1,
            fc.broadcast(x, 1, world) + 1,
        )

class Sum(torch.nn.Module):
    def forward(self, x):
        return fc.all_reduce(x, "sum", world)

torch.manual_seed(rank)
x = torch.randn(4, 3)
model = tensmith.compile(torch.export.export(Collectives(), (x,)), cache=None)
for got, wanted in zip(model(x), Collectives()(x), strict=True):
    torch.testing.assert_close(torch.as_tensor(got), wanted)
alone = torch.export.export(Sum(), (x,))
tensmith.compile(alone, cache=None).save("sum.tsm")
print("agreed")
dist.destroy_process_group()
"""


@pytest.mark.full
def test_pytorch_agrees_with_gloo(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    Path("rank.py").write_text(TORCH)
    assert mpirun("-n", 2, sys.executable, Path("rank.py").absolute()).count("agreed") == 2
    with pytest.raises(ValueError, match="for 2 ranks"):
        package.load("sum.tsm")


def test_the_torch_dialect(tensmith, compile_text):
    module = compile_text("""
func.func @main(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %op = torch.constant.str "avg"
  %group = torch.constant.str "0"
  %y = torch.operator "torch._c10d_functional.all_reduce"(%x, %op, %group)
      : (!torch.vtensor<[2],f32>, !torch.str, !torch.str) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}""")
    printed = mpirun("-n", 3, TOOL, "run", module, "--input=2xf32={rank} 1{rank}")
    assert printed.count("result0=2xf32=1 11") == 3
    assert "start it with mpirun" in tensmith("run", module, "--input=2xf32=1", status=1).stderr
