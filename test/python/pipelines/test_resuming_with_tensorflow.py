"""Skipped unless TensorFlow is installed; `make test-tensorflow` runs them."""

import pickle
from itertools import islice

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow")
Dataset = tf.data.Dataset
IMAGES = np.arange(40 * 6 * 6, dtype=np.float32).reshape(40, 6, 6, 1)


def flipped_twice():
    flip = tf.function(lambda x: tf.image.random_flip_left_right(x) + tf.random.uniform([]))
    images = Dataset.from_tensor_slices(IMAGES).shuffle(10)
    return images.map(flip, -1).prefetch(3).map(flip).batch(4).repeat(2)


def keras_layers():
    layers = tf.keras.Sequential(
        [tf.keras.layers.RandomFlip(), tf.keras.layers.RandomRotation(0.2)]
    )
    images = Dataset.from_tensor_slices(IMAGES).batch(4)
    return images.map(lambda x: layers(x, training=True)).prefetch(2)


def generator_in_a_flat_map():
    generator = tf.random.Generator.from_non_deterministic_state()
    return Dataset.range(9).flat_map(lambda _: Dataset.from_tensor_slices(generator.normal([2])))


def datasets_as_elements():
    parts = [Dataset.range(i, i + 5).shuffle(5, seed=i) for i in range(3)]
    return Dataset.from_tensor_slices(parts).interleave(lambda part: part, 2)


def shuffled_windows():
    windows = Dataset.range(30).window(4, 1, drop_remainder=True).shuffle(9)
    return windows.flat_map(lambda window: window.batch(4))


def mixture():
    parts = [Dataset.range(20).shuffle(8).repeat(2), Dataset.range(100, 110).shuffle(4)]
    return Dataset.sample_from_datasets(parts, [0.7, 0.3]).batch(3)


def from_generator():
    spec = tf.TensorSpec([], tf.int64)
    return Dataset.from_generator(lambda: range(30), output_signature=spec).shuffle(4).batch(2)


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize(
    "make",
    [
        flipped_twice,
        keras_layers,
        generator_in_a_flat_map,
        shuffled_windows,
        mixture,
        from_generator,
        datasets_as_elements,
    ],
)
def test_a_pipeline_that_is_traced_again_goes_on(make, passes):
    tf.random.set_seed(None)
    iterator = iter(hr.data.from_tf(make()))
    list(islice(iterator, 3))
    state = pickle.dumps(iterator.get_state())
    wanted = [x.tolist() for x in iterator]
    resumed = iter(hr.data.from_tf(make(), passes))
    resumed.set_state(pickle.loads(state))
    assert wanted
    assert [x.tolist() for x in resumed] == wanted


def test_what_tensorflow_draws_cannot_be_in_a_state():
    counts = Dataset.range(5).map(lambda _: tf.random.poisson([], 3.0))
    with pytest.raises(hr.UnimplementedError, match="cannot hold the random numbers of"):
        iter(hr.data.from_tf(counts)).get_state()
