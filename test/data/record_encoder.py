"""Writes examples/encoder, a small Keras transformer encoder. Run it through `make fixtures`."""

from pathlib import Path

import numpy as np
import tensorflow as tf

keras = tf.keras
keras.utils.set_random_seed(1)

x = tokens = keras.Input((None, 32), name="tokens")
for _ in range(2):
    x = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(4, 8)(x, x))
    widened = keras.layers.Dense(64, activation="gelu")(x)
    x = keras.layers.LayerNormalization()(x + keras.layers.Dense(32)(widened))
model = keras.Model(tokens, x)
# Biases of 0 and gains of 1 would be simplified away, as trained ones are not.
noise = np.random.default_rng(1)
model.set_weights([w + noise.normal(0, 0.05, w.shape) for w in model.get_weights()])
model.export(Path(__file__).resolve().parents[2] / "examples/encoder", verbose=False)
