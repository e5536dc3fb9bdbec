"""A slice of the random programs, the faults that they have found, and a planted one."""

import subprocess
from pathlib import Path

import onnx
import pytest

from tests.conftest import BUILD
from tests.generated.generate import LEAST_OPS, generate
from tests.generated.search import Search, within_reach
from tests.generated.trial import Example, Runner
from tests.machines import MACHINES

FINDS = sorted((Path(__file__).parent / "finds").iterdir())
PLANTED = BUILD / "unit/tensmith-planted"
QUICK = {"cpu": range(40), "portable": range(40, 80), "vulkan": range(80, 90)}
LONG = {"cpu": range(100, 2100), "portable": range(2100, 3100), "vulkan": range(3100, 3400)}


def skip_unless_it_runs(needs, target, levels):
    needs(target)
    if target.startswith("cpu:x86-64") and target not in ("cpu:x86-64-v1", *levels):
        pytest.skip(f"this machine cannot run {target}")


@pytest.mark.parametrize("kind", QUICK)
@pytest.mark.parametrize("is_long", [False, pytest.param(True, marks=pytest.mark.full)])
def test_random_programs(needs, levels, tmp_path, kind, is_long):
    skip_unless_it_runs(needs, kind, levels)
    with Runner(tmp_path) as runner:
        search = Search(runner, kind, BUILD / "finds")
        finds = [search.try_seed(seed, is_long) for seed in (LONG if is_long else QUICK)[kind]]
    assert not list(filter(None, finds))
    assert not is_long or not within_reach(kind) - search.reached.keys()


@pytest.mark.parametrize(
    ("target", "seeds"),
    [
        ("cpu:aarch64", range(90, 96)),
        *(pytest.param(target, range(3400, 3440), marks=pytest.mark.full) for target in MACHINES),
    ],
)
def test_random_programs_under_emulation(tmp_path, target, seeds):
    with Runner(tmp_path) as runner:
        search = Search(runner, target, BUILD / "finds")
        finds = [search.try_seed(seed) for seed in seeds]
    assert not list(filter(None, finds))
    assert search.skipped < len(seeds) / 2


def test_a_seed_gives_one_valid_program():
    for seed in range(20):
        model = generate(seed).model()
        assert model == generate(seed).model()
        assert len(model.graph.node) >= LEAST_OPS
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


@pytest.mark.parametrize("folder", FINDS, ids=lambda folder: folder.name)
def test_find(needs, levels, tmp_path, folder):
    example, setup = Example.load(folder)
    skip_unless_it_runs(needs, setup.target, levels)
    with Runner(tmp_path) as runner:
        assert runner(example, setup) is None


def test_a_planted_bug_is_caught_shrunk_and_located(tmp_path):
    with Runner(tmp_path, PLANTED) as runner:
        search = Search(runner, "cpu:x86-64-v1", tmp_path)
        seed, (_, folder) = next((n, find) for n in range(200) if (find := search.try_seed(n)))
    shrunk, setup = Example.load(folder)
    assert len(shrunk.model.graph.node) <= 2
    Example.of(generate(seed)).save(tmp_path / "whole", setup)
    command = PLANTED, "verify", "model.onnx", "--input=@inputs.npz", f"--target={setup.target}"
    for where in (folder, tmp_path / "whole"):
        report = subprocess.run(command, cwd=where, capture_output=True, text=True).stdout
        assert f'go wrong is model.onnx: node "{shrunk.model.graph.node[-1].name}"' in report
