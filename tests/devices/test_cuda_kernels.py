"""The templates on an NVIDIA GPU, with each generation's code that it can run."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import tensmith as package

from tests.conftest import BUILD
from tests.devices import matrix_cases as cases
from tests.graphs import BF16, assert_close, code
from tests.kernels.position_masks import HIDDEN, attend_but_to_hidden


@pytest.fixture(params=[75, 80, 90], ids="sm_{}".format)
def chip(request, cuda, tensmith, g):
    if request.param > cuda or (request.param == 90 and cuda != 90):
        pytest.skip(f"sm_{cuda} cannot run code for sm_{request.param}")
    tensmith.target, g.dtype = f"cuda:sm_{request.param}", np.float16


def as_flags(name, arrays, folder):
    for n, array in enumerate(arrays):
        np.save(folder / f"{name}{n}.npy", array)
    return [f"--{name}=@{folder}/{name}{n}.npy" for n in range(len(arrays))]


@pytest.mark.parametrize("case", cases.CASES)
def test_case(chip, g, case):
    results = case(g)
    g.check(*results, **(cases.SIZES if "dim_param" in str(g.model().graph.input) else {}))


@pytest.mark.parametrize(
    "case", [cases.weights_and_residual, cases.every_order_of_operands, cases.convolutions]
)
def test_every_tile(chip, g, tensmith, oracle, tmp_path, case):
    model, feeds, tuning = g.model(*case(g)), g.feeds(), tmp_path / "tiles.json"
    expected = oracle(model, feeds)
    flags = as_flags("input", list(feeds.values()), tmp_path)
    flags += as_flags("expected-output", expected, tmp_path)
    flags += [f"--atol={4e-3 * abs(expected[0]).max()}", f"--target={tensmith.target}"]
    tensmith("tune", tensmith.path(model), *flags, "--candidates=30", "-o", tuning)
    for product in json.loads(tuning.read_text())["products"].values():
        assert len(product["microseconds"]) > 3
        assert product["microseconds"][product["best"]] == min(product["microseconds"].values())
    assert_close(tensmith.run(model, feeds, f"--tuning={tuning}"), expected)


def test_bf16(chip, g, oracle):
    x, y, q = (g.array(*shape, dtype=BF16) for shape in [(200, 136), (136, 72), (1, 3, 150, 64)])
    heads = g.given(q)
    ours = g.run(g.given(x) @ g.given(y), g.Attention(heads, heads, heads, scale=0.02))
    x, y, q = (array.astype(np.float64) for array in (x, y, q))
    weights = np.exp(0.02 * q @ q.mT)
    expected = [x @ y, weights / weights.sum(-1, keepdims=True) @ q]
    assert_close(ours, [array.astype(BF16) for array in expected], tolerance=1e-2)


def test_tf32_only_on_request(cuda, g, tensmith, oracle):
    x = g.input(150, 136)
    model, feeds = g.model(x @ g.weight(136, 200), g.Transpose(x) @ x), g.feeds()
    expected = oracle(model, feeds)
    assert_close(tensmith.run(model, feeds, "--target=cuda"), expected, tolerance=2e-6)
    rounded = tensmith.run(model, feeds, "--target=cuda", "--precision=tf32")
    assert_close(rounded, expected, tolerance=1e-3)
    assert cuda < 80 or abs(rounded[0] - expected[0]).max() > 1e-4


@pytest.mark.parametrize("gate", ["none", "tanh", "sigmoid"])
def test_gates_round_almost_as_exact_ones_do(cuda, g, tensmith, oracle, gate):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = g.Cast(g.given(halves[np.isfinite(halves) | np.isnan(halves)]), to=code(np.float32))
    y = x * g.Sigmoid(x) if gate == "sigmoid" else g.Gelu(x, approximate=gate)
    model, feeds = g.model(g.Cast(y, to=code(np.float16))), g.feeds()
    [ours], [theirs] = tensmith.run(model, feeds, "--target=cuda"), oracle(model, feeds)
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-6)


def test_a_row_of_huge_masks_has_even_weights(cuda, g, tensmith, oracle):
    q, k, v = (g.Cast(g.input(1, 2, 96, 64, dtype=np.float16), to=code(np.float32)) for _ in "qkv")
    mask = g.given(np.float32([-1e9, -3e38, 0] * 32)[:, None] * np.ones(96, np.float32))
    model, feeds = g.model(g.Softmax(q @ g.Transpose(k, perm=[0, 1, 3, 2]) + mask) @ v), g.feeds()
    assert_close(tensmith.run(model, feeds, "--target=cuda"), oracle(model, feeds), 4e-3)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(chip, g, tensmith, tool):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not on the PATH")
    x, heads = g.input(150, 136), g.input(1, 2, 150, 64)
    image = g.Relu(g.Conv(g.input(1, 3, 13, 11), g.weight(16, 3, 3, 3)))
    module = tensmith.compile(
        g.model(
            g.Softmax(x @ g.weight(136, 72)),
            g.Conv(image, g.weight(24, 16, 3, 3), pads=[1] * 4),
            g.Attention(heads, heads, heads, is_causal=1),
            g.TopK(g.Transpose(x), [5], outputs=2)[1],
            g.CumSum(g.Cast(x, to=code(np.float32)), 1),
        )
    )
    inputs = ["--input=150x136xf16=1", "--input=1x2x150x64xf16=1", "--input=1x3x13x11xf16=1"]
    command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", BUILD / "bin/tensmith"]
    result = subprocess.run([*command, "run", module, *inputs], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[:3000] + result.stderr


def test_arrays_stay_on_the_gpu(cuda, g):
    torch = pytest.importorskip("torch")
    x = g.input("n", 8)
    graph = g.model(g.Softmax(g.Softmax(x, axis=0) @ g.input(8, 8)) + x)
    model = package.compile(graph.SerializeToString(), target="cuda", cache=None)
    w, results = torch.randn(8, 8), []
    for n in [5, 5, 40, 0, 5]:
        # The second is not aligned, and the last is written where it is told.
        x = torch.randn(8 * n + 1, device="cuda")[len(results) == 1 :][: 8 * n].view(n, 8)
        y = model(x, w, out=torch.empty_like(x) if len(results) == 4 else None)
        results.append((torch.from_dlpack(y), (x.softmax(0) @ w.cuda()).softmax(1) + x))
    del model
    for ours, theirs in results:
        torch.testing.assert_close(ours, theirs)
    with pytest.raises(ValueError, match="not in the CPU's memory"):
        package.compile(graph.SerializeToString(), cache=None)(x, w)


@pytest.mark.parametrize("name", HIDDEN)
def test_keys_hidden_by_position(chip, g, name):
    results = attend_but_to_hidden(g, name, depth=64)
    g.check(*results, queries=[1, 33, 700, 200], keys=[1, 600, 700, 20])
