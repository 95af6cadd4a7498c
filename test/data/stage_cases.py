"""Pipelines with windows, groups, mixtures and samplers, which only TensorFlow can build."""

import numpy as np
import tensorflow as tf

Dataset = tf.data.Dataset


def failing(count=14):
    return Dataset.range(count).map(lambda x: x + 0 // (x % 6 - 5))


REDUCER = tf.data.experimental.Reducer(lambda key: key, lambda total, x: total + x, lambda x: -x)
STAGES = {
    **{
        f"window{sizes}": lambda sizes=sizes: (
            failing().window(*sizes).flat_map(lambda w: w.batch(9))
        )
        for sizes in [(3,), (3, 1), (2, 5), (3, 2, 2), (3, 2, 2, True), (20,), (1, 1, 9)]
    },
    "windows of dicts": lambda: (
        Dataset.range(7)
        .map(lambda x: {"a": x, "b": tf.strings.as_string(x)})
        .window(3, 2)
        .flat_map(lambda w: Dataset.zip(w).batch(3))
    ),
    "reduced windows": lambda: (
        Dataset.range(9)
        .window(4)
        .map(
            lambda w: (
                w.reduce(np.int64(0), tf.add),
                w.cardinality(),
                w.batch(4).get_single_element(),
            )
        )
    ),
    "group_by_window": lambda: failing(30).group_by_window(
        lambda x: 2 - x % 3, lambda key, w: w.batch(2), window_size_func=lambda key: key + 2
    ),
    "group_by_reducer": lambda: Dataset.range(9).apply(
        tf.data.experimental.group_by_reducer(lambda x: 1 - x % 3, REDUCER)
    ),
    "unique": lambda: Dataset.range(40).map(lambda x: tf.strings.as_string(x * x % 11)).unique(),
    "from_list": lambda: tf.data.experimental.from_list([(1, [2.0]), (3, [4.0])]),
    "random": lambda: Dataset.random().take(5),
    "random again": lambda: Dataset.random(4, rerandomize_each_iteration=True).take(3).repeat(2),
    "sample": lambda: Dataset.sample_from_datasets([failing(), Dataset.range(50, 58)], [0.3, 0.7]),
    "sample to an end": lambda: Dataset.sample_from_datasets(
        [Dataset.range(9).shuffle(9), Dataset.range(50, 58)], None, 5, True, True
    ),
    "choose": lambda: Dataset.choose_from_datasets(
        [Dataset.range(2), Dataset.range(5, 9)], Dataset.range(3).repeat(4), False
    ),
    "rejection_resample": lambda: Dataset.range(200).rejection_resample(
        lambda x: tf.cast(x % 4 == 0, tf.int32), [0.5, 0.5], seed=2
    ),
    "samplers": lambda: Dataset.range(3).map(
        lambda x: (
            tf.random.shuffle(tf.range(7)),
            tf.random.shuffle([[1, 2], [3, 4], [5, 6]]),
            tf.random.categorical([[0.0, 1.0, -np.inf], [2.0, 1.0, 0.0]], 5),
            tf.random.gamma([2], [0.3, 1.0, 4.0]),
        )
    ),
    "take and skip after maps": lambda: Dataset.zip(
        Dataset.range(20).map(lambda x: x * 2).skip(3).take(12), failing(20).skip(3).take(12)
    ),
}
