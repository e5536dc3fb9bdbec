"""Recurrent ops against LiteRT, over several calls, since their state carries on."""

import numpy as np
import pytest

from tests.tflite.models import RELU, TANH, Q

f32, i8, i16, i32 = np.float32, np.int8, np.int16, np.int32
BATCH, TIME, FEATURES, CELLS, OUTPUTS = 2, 3, 5, 8, 4
each_kind = pytest.mark.parametrize("hybrid", [False, True], ids=["float", "hybrid"])


def check_calls(m, **options):
    kinds = [Q(x.dtype.type, 1) for x in m.feeds]
    m.check(
        [
            [m.array(x.shape, kind) for x, kind in zip(m.feeds, kinds, strict=True)]
            for _ in range(3)
        ],
        **options,
    )


def weights(m, shape, hybrid):
    if not hybrid:
        return m.constant(m.array(shape) / 2)
    return m.constant(
        np.maximum(m.array(shape, Q(i8, 1)), -127), Q(i8, m.random.uniform(4, 8) / 1e3)
    )


def rnn_operands(m, hybrid, features=FEATURES):
    matrices = [weights(m, (CELLS, size), hybrid) for size in (features, CELLS)]
    return [*matrices, m.constant((CELLS,)), m.variable((BATCH, CELLS))]


@each_kind
def test_rnns(m, hybrid):
    by_time, by_batch = m.input((TIME, BATCH, FEATURES)), m.input((BATCH, TIME, FEATURES))
    m.op("RNN", m.input((BATCH, FEATURES)), *rnn_operands(m, hybrid), activation=RELU)
    for x, major in [(by_time, True), (by_batch, False)]:
        options = {"timeMajor": major, "activation": TANH, "asymmetricQuantizeInputs": major}
        m.op("UNIDIRECTIONAL_SEQUENCE_RNN", x, *rnn_operands(m, hybrid), **options)

    def both(x, auxiliary, **options):
        operands = [*rnn_operands(m, hybrid), *rnn_operands(m, hybrid), *auxiliary]
        m.op("BIDIRECTIONAL_SEQUENCE_RNN", x, *operands, activation=TANH, **options)

    # LiteRT's hybrid kernel for both directions gives wrong numbers, or crashes.
    if not hybrid:
        other = m.input((TIME, BATCH, FEATURES))
        extra = [weights(m, (CELLS, FEATURES), hybrid) for _ in range(2)]
        both(by_batch, [None] * 3, timeMajor=False, mergeOutputs=True)
        both(by_time, [other, *extra], timeMajor=True, out=[f32, f32])
        both(by_time, [other, None, None], timeMajor=True, out=[f32, f32])
    check_calls(m)


def lstm_operands(matrix, vector, bias, everything, projected=OUTPUTS):
    """The plain LSTM, or one with peepholes and a projection, and with no input gate."""
    outputs = projected if everything else CELLS

    def gates(make):
        return [None if everything and gate == 0 else make() for gate in range(4)]

    return [
        *gates(lambda: matrix((CELLS, FEATURES))),
        *gates(lambda: matrix((CELLS, outputs))),
        *([None, vector(), vector()] if everything else [None] * 3),
        *gates(lambda: bias(CELLS)),
        *([matrix((outputs, CELLS)), bias(outputs)] if everything else [None] * 2),
    ]


@each_kind
@pytest.mark.parametrize("everything", [False, True])
def test_lstms(m, hybrid, everything):
    def operands():
        return lstm_operands(
            lambda shape: weights(m, shape, hybrid),
            lambda: weights(m, (CELLS,), hybrid),
            lambda size: m.constant((size,)),
            everything,
        )

    def state():
        return [m.variable((BATCH, OUTPUTS if everything else CELLS)), m.variable((BATCH, CELLS))]

    def norms():
        return [None, *(m.constant((CELLS,)) for _ in range(3))] if everything else []

    options = {"activation": TANH, "cellClip": 0.9 * everything}
    # A row that is clipped at both ends has its zero point on a half, which may round either way.
    options["projClip"] = 0.8 * (everything and not hybrid)
    options["asymmetricQuantizeInputs"] = everything
    m.op("LSTM", m.input((BATCH, FEATURES)), *operands(), *state(), *norms(), **options)
    x = m.input((BATCH, TIME, FEATURES))
    m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands(), *state(), *norms(), **options)
    x, auxiliary = m.input((TIME, BATCH, FEATURES)), [None] * 9
    if not everything:
        auxiliary = [m.input((TIME, BATCH, FEATURES))]
        auxiliary += [weights(m, (CELLS, FEATURES), hybrid) for _ in range(8)]
    both = [*operands(), *operands(), *state(), *state(), *auxiliary]
    options |= {"mergeOutputs": everything, "out": [f32] * (1 if everything else 2)}
    m.op("BIDIRECTIONAL_SEQUENCE_LSTM", x, *both, timeMajor=True, **options)
    check_calls(m)


@pytest.mark.parametrize("everything", [False, True])
def test_integer_lstm(m, everything):
    def small(size, dtype, scale):
        return m.constant(m.random.integers(-9000, 9000, size, dtype), Q(dtype, scale))

    operands = lstm_operands(
        lambda shape: weights(m, shape, True),
        lambda: small(CELLS, i16, 3e-5),
        lambda size: small(size, i32, 1e-4),
        everything,
        # LiteRT's integer peepholes take the projection's size for the cell's.
        projected=CELLS,
    )
    output = Q(i8, 0.011, -9)
    operands += [
        m.variable((BATCH, CELLS), output),
        m.variable((BATCH, CELLS), Q(i16, 2**-11 if everything else 2**-13)),
    ]
    if everything:
        operands += [None, *(small(CELLS, i16, 1.3e-4) for _ in range(3))]
    m.op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        m.input((BATCH, 9, FEATURES), Q(i8, 0.02, 5)),
        *operands,
        out=output,
        intermediates=[*[Q(i16, 3e-4)] * 4, Q(i8, 0.007, 3) if everything else output],
        activation=TANH,
        cellClip=1.5 * everything,
        projClip=0.9 * everything,
    )
    check_calls(m, steps=0)


@each_kind
def test_svdf(m, hybrid):
    matrices = weights(m, (6, FEATURES), hybrid), weights(m, (6, 4), hybrid)
    state = m.variable((BATCH, 24))
    m.op(
        "SVDF",
        m.input((BATCH, FEATURES)),
        *matrices,
        m.constant((3,)),
        state,
        rank=2,
        activation=RELU,
    )
    check_calls(m)


def test_integer_svdf(m):
    x, state = m.input((BATCH, FEATURES), Q(i8, 0.02, 5)), m.variable((BATCH, 48), Q(i16, 1e-3))
    by_age = m.constant(m.random.integers(-9000, 9000, (12, 4), i16), Q(i16, 5e-5))
    bias = m.constant(m.random.integers(-(10**7), 10**7, 6, i32), Q(i32, 5e-8))
    operands = [weights(m, (12, FEATURES), True), by_age, bias, state]
    m.op("SVDF", x, *operands, out=Q(i8, 0.03, -7), rank=2, activation=RELU)
    check_calls(m, steps=0)
