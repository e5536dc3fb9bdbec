"""Each family of the ATen table against eager PyTorch. A family's cases are one program."""

import pytest

pytestmark = pytest.mark.full
torch = pytest.importorskip("torch")

from torch.utils._pytree import tree_leaves

from tests.pytorch.eager import assert_agree, compile_function


def inputs():
    torch.manual_seed(0)
    return {
        "a": torch.randn(4, 6),
        "b": torch.randn(4, 6),
        "p": torch.rand(4, 6) * 0.9 + 0.05,
        "v": torch.randn(6),
        "i": torch.randint(-9, 9, (4, 6)),
        "j": torch.tensor([3, -2, 1, 5, -4, 2], dtype=torch.int32),
        "k": torch.tensor([2, 0, 3]),
        "m": torch.rand(4, 6) > 0.5,
        "odd": torch.tensor([0.1, -0.0, float("inf"), -float("inf"), float("nan"), 2.5]),
        "x": torch.randn(2, 4, 7, 9),
        "w": torch.randn(4, 2, 3, 2),
        "q": torch.randn(2, 4, 4, 8),
        "kv": torch.randn(2, 2, 6, 8),
    }


UNARY = (
    "abs neg sign square exp exp2 expm1 erf erfc sin cos tan atan sinh cosh tanh asinh sigmoid relu"
)
ON_FRACTIONS = "reciprocal sqrt rsqrt log log1p log2 log10 erfinv lgamma digamma asin acos atanh"
ACTIVATIONS = "relu6 leaky_relu elu selu gelu silu mish softplus hardsigmoid hardswish hardtanh"
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
SDPA = "F.scaled_dot_product_attention"

FAMILIES = {
    "unary": [
        *(f"a.{name}()" for name in UNARY.split()),
        *(f"p.{name}()" for name in ON_FRACTIONS.split()),
        *(f"F.{name}(a * 4)" for name in ACTIVATIONS.split()),
        *(f"odd.{name}(), i.{name}()" for name in ["floor", "ceil", "trunc", "round", "sign"]),
        "(p + 1).acosh(), i.exp(), odd.isnan(), odd.isinf(), i.isinf(), ~m, ~i, i.logical_not()",
        "F.gelu(a, approximate='tanh'), F.softplus(a, 2, 1), F.elu(a, 0.3), F.hardtanh(a, 0, 0.5)",
    ],
    "binary": [
        *(f"a {op} v, i {op} j, i {op} 2.5, 3 {op} j" for op in ["+", "-", "*", "/", "//", "%"]),
        *(f"a {op} v, i {op} j, i {op} 2.5, odd {op} 0.1, m {op} i" for op in COMPARISONS),
        *(f"i {op} j, m {op} (a > 0), i {op} 5" for op in "&|^"),
        "torch.add(a, b, alpha=2), torch.sub(i, j, alpha=3), torch.rsub(a, b, alpha=2), m + m",
        "torch.div(i, j, rounding_mode='trunc'), torch.div(a, v, rounding_mode='trunc')",
        "a.fmod(v), i.fmod(j), a ** 2, p ** -1.5, p ** a, 2 ** a, i ** 3, i << 2, i >> j.abs()",
        "a.atan2(b), a.copysign(b), a.maximum(odd), i.minimum(j), a.logical_xor(i)",
        "a.clamp(-0.5, 0.2), a.clamp(max=b), i.clamp(min=0.5), odd.clamp_min(0)",
        "torch.where(m, a, 0), torch.where(m, 1, 2.0), a.masked_fill(m, -float('inf'))",
        "odd.half() == 0.1, odd.bfloat16() > 0.1, i.to(torch.uint8) > -3, i.to(torch.int8) < 200",
        "odd == odd.double()[0], i.to(torch.uint8) > j.to(torch.int8), (a.half() * 3).float()",
    ],
    "shapes": [
        "a.view(3, -1), x.flatten(1, 2), a.unflatten(1, (2, -1)), a[None, :, None].squeeze()",
        "x.permute(3, 0, -2, 1), x.transpose(1, -1), a.t(), v.expand(2, 3, -1), a.repeat(2, 1, 2)",
        "x.flip(1, 3), x.unfold(2, 3, 2), torch.cat([a, i, a[0, :0]], -1), torch.stack([a, b], 1)",
        "a.split(4, 1), a.split([1, 0, 3]), a.chunk(4, 1), a.unbind(0), a.triu(1), x.tril(-2)",
        *(f"F.pad(x, (1, 2, 3, 0), '{mode}')" for mode in ["reflect", "replicate", "circular"]),
        "F.pad(a, (2, -1, 0, 1), value=1.5), F.dropout(a, 0.5, False), a.int(), i.bool()",
        "torch.zeros(2, 3), a.new_ones(2), torch.full_like(i, 7), a.new_full((2,), 0.1)",
        "torch.arange(5), torch.arange(9, -3, -4), torch.arange(0.5, 2, 0.3), torch.tensor([1, 4])",
    ],
    "indexing": [
        "a[1:, -5:-1:2], a[9:], a[:, -99:2], a[-1], x[..., 3, :], a[k], a[:, j], x[:, k, :, k]",
        "x[:, :, k[:, None], j], a[m], x[:, k.new_tensor([1, 0, 1, 0]) > 0], i.nonzero()",
        "a.index_select(1, k), F.embedding(i.abs() % 4, a), a.gather(1, i[:3, :2].abs() % 6)",
        "a.index_put((k,), v), a.index_put((k * 0,), v, True), a.index_put((m,), v[0])",
        "a.slice_scatter(b[:, :2], 1, 1, 5, 2), a.select_scatter(v, 0, -1)",
        "x.diagonal(-2, 3, 1), a.diagonal(1), a.diagonal_scatter(v[:3], 3)",
        "a.scatter(1, k[None], b), a.scatter(0, k[:, None], 2.0), a.scatter_add(1, i.abs() % 6, b)",
    ],
    "reductions": [
        "a.sum(), m.sum(1), x.sum((3, 1), True), x.mean(), x.mean((-1, -2)), p.prod(), p.prod(0)",
        "a.max(), a.amin(0), a.max(1), i.min(0, True), x.argmax(), a.argmin(1, True), odd.max(0)",
        "m.any(), m.all(0), i.all((0, 1), True), torch.ops.aten.any.dims(m, []), v[0].sum(0)",
        "a.logsumexp(1), a.var(), x.std(1), torch.var_mean(x, (2, 3), correction=0, keepdim=True)",
        "m.cumsum(1), a.cumprod(0), a.topk(2), a.topk(3, 0, False), a.sort(1, True)",
        "i.sort(stable=True), a.norm(dim=1), F.normalize(a)",
    ],
    "layers": [
        "a @ b.T, x @ x.mT, a.mv(v), v.dot(v), F.linear(a, b, a[:, 0]), F.linear(a, v)",
        "torch.addmm(a[:, 0], a, b.T, beta=0.5, alpha=2), torch.addmm(odd[2:], a, b.T, beta=0)",
        "torch.einsum('bhqd,bgkd->hqgk', q, kv), a.softmax(0), a.log_softmax(-1)",
        "F.layer_norm(a, (6,), v, v), torch.native_layer_norm(x, (7, 9), None, None, 0.1)",
        "F.rms_norm(a, (6,), v), F.group_norm(x, 2, v[:4]), F.instance_norm(x)",
        "F.batch_norm(x, v[:4], p[:, 0], v[2:]), F.batch_norm(x, None, None, training=True)",
        f"{SDPA}(q, kv, kv, is_causal=True, enable_gqa=True), {SDPA}(q[0], q[1], q[1], scale=0.2)",
        f"{SDPA}(q[:, :2], kv[:1], kv[:1], a), {SDPA}(q[0, 0], kv[0, 0], kv[1, 0], m & m[:, :1])",
        f"{SDPA}(q.view(2, 2, 2, 4, 8), kv[None], kv[None], m)",
    ],
    "windows": [
        "F.conv2d(x, w, v[:4], 2, (1, 0), (1, 2), 2), F.conv1d(x[0, :2, 0], w[..., 0])",
        "F.conv_transpose2d(x, w, v[:4], (2, 3), 1, (1, 2), 2, (2, 1))",
        "F.conv2d(x[:, :2], w, padding='same'), F.conv3d(x[None], w[:, :, None])",
        "F.max_pool2d(x, 3, 2, 1)",
        "F.max_pool2d(x, 2, dilation=2, ceil_mode=True, return_indices=True)",
        "F.max_pool1d(a, 2), F.avg_pool1d(a, 3, 2), F.avg_pool3d(x, 2, divisor_override=3)",
        "F.avg_pool2d(x, 4, 3, 1, True), F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)",
        *(f"F.adaptive_avg_pool2d(x, {size})" for size in [1, 3, (5, 12)]),
        *(
            f"F.interpolate(x, {size}, mode={mode})"
            for size in ["(5, 14)", "(21, 41)", "scale_factor=2", "scale_factor=(1.7, 0.6)"]
            for mode in ["'nearest'", "'bilinear'", "'bicubic'", "'bilinear', align_corners=True"]
        ),
        *(
            f"F.interpolate(x, scale_factor=(1.1, 2.1), mode='{mode}')"
            for mode in ["nearest", "bilinear", "bicubic"]
        ),
        "F.grid_sample(x, q[..., :2], align_corners=False)",
        "F.grid_sample(x, q[..., :2], 'bicubic', 'border', False)",
        "F.grid_sample(x, q[..., :2], 'nearest', 'reflection', True)",
    ],
    "decomposed": [
        "a.roll(2, 1), F.pixel_shuffle(x, 2), F.glu(a), a.lerp(b, 0.3), v.outer(v)",
        "F.unfold(x, 2), torch.eye(3), torch.linspace(0, 1, 5), a.repeat_interleave(2, 0)",
        "F.prelu(x, v[:4]), odd.nan_to_num(1, 2, 3), F.logsigmoid(a), a.index_copy(0, k, b[1:])",
    ],
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("family", FAMILIES)
def test_family(family):
    named = inputs()

    def evaluate(*values):
        scope = dict(zip(named, values, strict=True), torch=torch, F=torch.nn.functional)
        return [eval(case, scope) for case in FAMILIES[family]]

    expected = evaluate(*named.values())
    labels = [
        f"result {n} of {case}"
        for case, results in zip(FAMILIES[family], expected, strict=True)
        for n in range(len(tree_leaves(results)))
    ]
    model = compile_function(evaluate, tuple(named.values()))
    assert_agree(model(*named.values()), expected, labels=labels)
