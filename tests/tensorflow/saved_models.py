"""Saves models and TensorFlow's own results: `python saved_models.py FOLDER`.

It runs in the environment that has TensorFlow. Beside each model's folder goes `NAME.npz`, whose
keys are `CALL.input0`, ... and `CALL.output0`, ...
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

FOLDER = Path(sys.argv[1])
RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def record(name, function, *calls):
    arrays = {}
    for call, inputs in enumerate(calls):
        outputs = tf.nest.flatten(function(*inputs))
        arrays |= {f"{call}.input{n}": value for n, value in enumerate(inputs)}
        arrays |= {f"{call}.output{n}": np.asarray(value) for n, value in enumerate(outputs)}
    np.savez(FOLDER / f"{name}.npz", **arrays)


def save_keras(name, model, *batches):
    # A default of all zeros or ones would hide a dropped bias or scale.
    for weight in model.trainable_weights:
        if np.ptp(weight.numpy()) == 0:
            weight.assign_add(0.1 * noise(*weight.shape))
    model.export(FOLDER / name, verbose=False)
    record(name, model, *([batch] for batch in batches))


def mobilenet():
    image = keras.Input((96, 96, 3), name="image")
    options = {"input_tensor": image, "weights": None, "classifier_activation": None}
    model = keras.applications.MobileNetV2((96, 96, 3), **options)
    # With their default statistics, batch norms let the signal die out within a few blocks.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(noise(16, 96, 96, 3), training=True)
    save_keras("mobilenet", model, noise(1, 96, 96, 3), noise(3, 96, 96, 3))


def transformer():
    tokens = keras.Input((12,), dtype="int32", name="tokens")
    x = layers.Embedding(50, 16)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
    x = layers.Conv1D(4, 3, padding="same")(layers.Dense(8, "gelu")(x))
    x = layers.Concatenate()([x[:, 0], layers.Flatten()(x), layers.GlobalAveragePooling1D()(x)])
    batches = (RANDOM.integers(0, 50, (n, 12), np.int32) for n in (1, 3))
    save_keras("transformer", keras.Model(tokens, layers.Dense(3, "softmax")(x)), *batches)


def recurrent():
    """TensorFlow's MLIR passes cannot lower this."""
    steps = keras.Input((7, 4), name="steps")
    x = layers.Bidirectional(layers.LSTM(5, return_sequences=True))(steps)
    save_keras("recurrent", keras.Model(steps, layers.GRU(3)(x)), noise(1, 7, 4), noise(3, 7, 4))


class Counter(tf.Module):
    def __init__(self):
        self.total = tf.Variable([1.0, 2.0])
        self.weights = tf.Variable(noise(2, 3))

    @tf.function(input_signature=[tf.TensorSpec([2], name="step")])
    def add(self, step):
        return self.total.assign_add(step).read_value()

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def project(self, x):
        return {"product": (x + self.total) @ self.weights, "mean": tf.reduce_mean(x, 0)}


def counter():
    module = Counter()
    tf.saved_model.save(module, FOLDER / "counter")
    record("counter", module.project, [noise(5, 2)])


def three_ways():
    """A signature with several inputs and results."""
    module = tf.Module()
    module.mix = tf.function(
        lambda a, b, c: {"x": a + 2 * b, "y": b + 3 * c, "z": c + 5 * a},
        input_signature=[tf.TensorSpec([1], name=name) for name in "abc"],
    )
    tf.saved_model.save(module, FOLDER / "three_ways", signatures=module.mix)


def unstacked():
    """TensorFlow's MLIR passes abort on this."""
    module = tf.Module()
    signature = [tf.TensorSpec([None, 2, 3], name="x")]
    module.columns = tf.function(lambda x: tf.unstack(x, axis=2), input_signature=signature)
    tf.saved_model.save(module, FOLDER / "unstacked")
    record("unstacked", module.columns, [noise(1, 2, 3)])


def version_1():
    """With reference variables, two inputs, and a tag of its own."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        a, b = v1.placeholder(tf.float32, [None, 4]), v1.placeholder(tf.float32, [3])
        weights = v1.get_variable("weights", initializer=noise(4, 3), use_resource=False)
        y = tf.nn.relu(a @ weights - b)
        session.run(v1.global_variables_initializer())
        signature = v1.saved_model.predict_signature_def({"a": a, "b": b}, {"y": y})
        builder = v1.saved_model.Builder(str(FOLDER / "version_1"))
        builder.add_meta_graph_and_variables(session, ["predict"], {"scores": signature})
        builder.save()
        record("version_1", lambda *x: session.run(y, {a: x[0], b: x[1]}), [noise(6, 4), noise(3)])


keras.utils.set_random_seed(0)
for save in (mobilenet, transformer, recurrent, counter, three_ways, unstacked, version_1):
    save()
