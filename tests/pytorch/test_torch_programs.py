"""`tensmith.compile` of exported programs, and the back end of `torch.compile`."""

import copy
import inspect

import pytest

pytestmark = pytest.mark.full
torch = pytest.importorskip("torch")

import tensmith
from safetensors.torch import save_file
from torch import nn
from torch.export import Dim, export

from tests.pytorch.eager import assert_agree, compile_function
from tests.tutorials import follow


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
    torch.compiler.reset()


def perceptron():
    return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3)).eval()


class Decoder(nn.Module):
    """Attends to all that it has been given so far."""

    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 4)
        self.register_buffer("cache", torch.zeros(8, 4))
        self.register_buffer("length", torch.tensor(1))

    def forward(self, x):
        positions = self.length + torch.arange(x.shape[0])
        self.cache[positions] = self.project(x)
        self.length += x.shape[0]
        seen = torch.arange(8) <= positions[:, None]
        return nn.functional.scaled_dot_product_attention(x, self.cache, self.cache, seen)


def with_sizes(x, y):
    n = x.shape[0]
    scaled = (x + y).reshape(n * 2, -1)[1:] / n**0.5
    return scaled, torch.arange(16)[:n] * n, torch.cat([x, y])[-3:].sum(0), n // 2


def test_dynamic_shapes():
    n = Dim("n", min=3, max=16)
    model = compile_function(with_sizes, (torch.ones(6, 4), torch.ones(6, 4)), ({0: n}, {0: n}))
    for rows in 3, 16:
        x, y = torch.randn(2, rows, 4)
        assert_agree(model(x, y), with_sizes(x, y))
    with pytest.raises(ValueError, match="exported for sizes up to 16, got 17"):
        model(torch.ones(17, 4), torch.ones(17, 4))
    with pytest.raises(ValueError, match="must be 4, got 1"):
        model(torch.ones(4, 4), torch.ones(1, 4))


def test_sizes_from_data():
    def head(x, count):
        n = count.item()
        torch._check(n >= 0)
        torch._check(n <= 6)
        return x[:n] * 2, x[x > 0].sum()

    x = torch.randn(6)
    model = compile_function(head, (x, torch.tensor(2)))
    assert_agree(model(x, 5), head(x, torch.tensor(5)))
    with pytest.raises(ValueError, match="assertion failed"):
        model(x, 7)


@torch.no_grad()
def test_mutated_buffers_are_state(tmp_path):
    decoder = Decoder()
    program = export(decoder, (torch.ones(2, 4),), dynamic_shapes=[{0: Dim("n", max=7)}])
    tensmith.compile(program).save(tmp_path / "decoder.tsm")
    model = tensmith.load(tmp_path / "decoder.tsm")
    for rows in 3, 1, 2:
        x = torch.randn(rows, 4)
        assert_agree(model(x), decoder(x))


def test_external_weights(tmp_path):
    x = torch.randn(2, 6)
    with torch.device("meta"):
        program = export(perceptron(), (x.to("meta"),))
    with pytest.raises(tensmith.CompileError, match="has no data"):
        tensmith.compile(program)
    net = perceptron()
    save_file(net.state_dict(), tmp_path / "net.safetensors")
    assert_agree(tensmith.compile(program, parameters=tmp_path / "net.safetensors")(x), net(x))


def test_weights_are_part_of_the_key_of_the_cache():
    x = torch.randn(2, 6)
    for net in perceptron(), perceptron():
        assert_agree(tensmith.compile(export(net, (x,)))(x), net(x))


class Exponential(nn.Module):
    def forward(self, x):
        return torch.linalg.matrix_exp(x + 1)


def test_a_missing_op_is_named_with_its_line():
    line = inspect.getsourcelines(Exponential.forward)[1] + 1
    message = f"test_torch_programs.py:{line}: torch.aten.linalg_matrix_exp is not supported"
    with pytest.raises(tensmith.CompileError, match=message):
        tensmith.compile(export(Exponential(), (torch.ones(2, 2),)))
    with pytest.raises(tensmith.CompileError, match=message):
        torch.compile(Exponential(), backend="tensmith")(torch.ones(2, 2))


@torch.no_grad()
def test_the_back_end_follows_the_parameters():
    x, first, second = torch.randn(2, 6), perceptron(), perceptron()
    compiled = [torch.compile(net, backend="tensmith") for net in (first, second)]
    for change in range(3):
        assert_agree([net(x) for net in compiled], [first(x), second(x)])
        if change == 0:
            first.load_state_dict(perceptron().state_dict())
        second[1].running_mean += 1


@torch.no_grad()
@pytest.mark.parametrize("dynamic", [None, True])
def test_the_back_end_with_dynamic_shapes(dynamic):
    net = perceptron()

    def function(x, y, count, factor):
        return with_sizes(x, y), net(x.repeat(count, 1)) * factor

    compiled = torch.compile(function, backend="tensmith", dynamic=dynamic)
    for rows, *numbers in (4, 2, 0.5), (5, 3, 0.5), (9, 4, 1.5), (7, 2, 2.5):
        x, y = torch.randn(2, rows, 6)
        assert_agree(compiled(x, y, *numbers), function(x, y, *numbers))


@torch.inference_mode()
def test_the_back_end_updates_buffers():
    ours = Decoder()
    theirs, compiled = copy.deepcopy(ours), torch.compile(ours, backend="tensmith")
    for x in torch.randn(3, 2, 4):
        assert_agree(compiled(x), theirs(x))
    assert_agree(ours.state_dict(), theirs.state_dict())


def test_views_and_updates_across_a_break():
    def function(x):
        view, doubled = x[1:].t(), x * 2
        torch._dynamo.graph_break()
        view.add_(doubled[0, 0])
        return view + 1

    ours = torch.randn(3, 4)
    theirs = ours.clone()
    assert_agree(
        [torch.compile(function, backend="tensmith")(ours), ours], [function(theirs), theirs]
    )


@torch.no_grad()
def test_the_back_end_in_bfloat16():
    net, x = perceptron().bfloat16(), torch.randn(2, 6).bfloat16()
    actual = torch.compile(net, backend="tensmith", options={"threads": 1})(x)
    assert actual.dtype == torch.bfloat16
    assert_agree(actual, net(x), 2e-2)


@torch.no_grad()
def test_the_back_end_under_autocast():
    net, x = perceptron(), torch.randn(2, 6)
    with torch.autocast("cpu"):
        actual, expected = torch.compile(net, backend="tensmith")(x), net(x)
    assert actual.dtype == torch.bfloat16
    assert_agree(actual, expected, 2e-2)


def test_an_update_of_memory_that_inputs_share_is_refused():
    x = torch.zeros(4)
    with pytest.raises(tensmith.Error, match="shares its memory"):
        torch.compile(lambda a, b: a.add_(1) + b, backend="tensmith")(x[:3], x[1:])


def test_a_backward_pass_is_refused():
    net, x = perceptron(), torch.randn(2, 6)
    result = torch.compile(net, backend="tensmith")(x)
    assert_agree(result, net(x))
    with pytest.raises(tensmith.Error, match="no gradients"):
        (result + net(x)).sum().backward()


def test_the_page_prints_what_it_shows(tmp_path):
    follow("pytorch.md", tmp_path)


def test_tensors_at_odd_addresses():
    """`transformers` maps its buffers from a safetensors file, wherever they lie."""

    def step(x, total):
        total += x
        return total * 2

    x, total = (torch.frombuffer(bytearray(13), dtype=torch.float32, offset=1) for _ in range(2))
    x.fill_(1.5)
    compiled = torch.compile(step, backend="tensmith")
    assert [compiled(x, total).tolist() for _ in range(2)] == [[3] * 3, [6] * 3]
    assert total.tolist() == [3] * 3
