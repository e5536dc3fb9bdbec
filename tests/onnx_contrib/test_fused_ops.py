"""What ONNX Runtime's optimizer makes of activations, norms and products, against ONNX Runtime."""

import numpy as np
import pytest


def test_gelus(g):
    x, bias = g.input("n", 37), g.array(37)
    results = [g.ms(op, x * 3.0) for op in ("Gelu", "FastGelu", "QuickGelu")]
    results += [g.ms(op, x, bias) for op in ("BiasGelu", "FastGelu")]
    g.check(*results, g.ms("QuickGelu", x, alpha=1.0), n=[3])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_layer_norms(g, dtype):
    g.dtype = dtype
    x, scale, shift, bias = g.input(2, "n", 40), g.array(40), g.array(40), g.array(40)
    results = [
        g.SimplifiedLayerNormalization(x, scale, epsilon=0.1),
        g.ms("SkipLayerNormalization", x, g.input("n", 40), scale),
    ]
    for op, rest in [("SkipLayer", [shift, bias]), ("SkipSimplifiedLayer", [bias])]:
        operands = [x, g.input(2, "n", 40), scale, *rest]
        outputs = g.ms(f"{op}Normalization", *operands, epsilon=0.1, outputs=4)
        g.omit(*outputs[1:3])
        results += [outputs[0], outputs[3]]
    g.check(*results, n=[3])


def tokens(g, high):
    return g.input(2, "n", dtype=np.int32, fill=lambda shape: g.random.integers(0, high, shape))


def test_embed_layer_norm(g):
    words, positions, segments = g.array(50, 24), g.array(12, 24), g.array(2, 24)
    affine = [g.array(24), g.array(24)]
    bert = [tokens(g, 50), tokens(g, 2), words, positions, segments, *affine, tokens(g, 2)]
    gpt = [tokens(g, 50), None, words, positions, None, *affine, None, tokens(g, 12)]
    results = [g.ms("EmbedLayerNormalization", *operands, outputs=3) for operands in (bert, gpt)]
    g.check(*results[0], *results[1], n=[1, 12])


def test_q_embed_layer_norm(g):
    shapes = [(50, 24), (12, 24), (2, 24), (24,), (24,)]
    operands = [tokens(g, 50), tokens(g, 2), *(g.array(*s, dtype=np.uint8) for s in shapes)]
    operands += [tokens(g, 2), 0.01, 0.02, 0.03, 0.04, 0.05, *np.uint8([100, 110, 120, 130, 140])]
    g.check(*g.ms("QEmbedLayerNormalization", *operands, outputs=2), n=[9])


def test_fused_mat_mul(g):
    def product(a, b, **attributes):
        return g.ms("FusedMatMul", g.input(*a), g.input(*b), **attributes)

    g.check(
        product((2, 3, 5), (5, 7), alpha=0.3),
        product((2, 5, 3), (2, 7, 5), transA=1, transB=1),
        product((5,), (7, 5), transA=1, transB=1),
        product((3, 2, 4, 5), (5, 2, 4, 7), transBatchA=1, transBatchB=1),
        product((5, 2, 4, 3), (7, 2, 4, 5), transBatchA=1, transBatchB=1, transA=1, transB=1),
    )


def test_fused_conv(g):
    operands = [g.input(1, 4, 6, 7), g.weight(6, 2, 3, 3), g.array(6)]
    activations = {"Relu": None, "Tanh": None, "Sigmoid": None, "LeakyRelu": [0.2]}
    activations |= {"Clip": [-0.5, 1.0], "HardSigmoid": [0.3, 0.4]}

    def convolve(*more, **attributes):
        return g.ms("FusedConv", *operands, *more, group=2, pads=[1, 1, 1, 1], **attributes)

    results = [convolve(activation=a, activation_params=p) for a, p in activations.items()]
    g.check(*results, convolve(g.input(1, 6, 6, 7), activation="Relu"))


def test_fused_gemm(g):
    operands = [g.input(3, 9), g.weight(7, 9), g.array(7)]
    activations = {name: {} for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")}
    activations |= {n: {"activation_alpha": 0.3} for n in ("Elu", "LeakyRelu", "ThresholdedRelu")}
    activations["HardSigmoid"] = {"activation_alpha": 0.3, "activation_beta": 0.4}
    activations["Selu"] = {"activation_alpha": 1.5, "activation_gamma": 1.2}
    results = [
        g.ms("FusedGemm", *operands, transB=1, alpha=0.7, beta=2.0, activation=name, **parameters)
        for name, parameters in activations.items()
    ]
    g.check(*results)


def test_other_ops_of_the_domain_are_refused_by_name(g):
    assert "com.microsoft.Inverse" in g.refusal(g.ms("Inverse", g.input(2, 2)))
