"""Pipelines that window, group, mix and resample, or call Python."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .registry import Build, guide

Dataset = tf.data.Dataset


def _table(rows: int, columns: int) -> tuple[Any, Any]:
    """Features, and labels of which a tenth are 1."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, columns)).astype(np.float32), np.int32(rng.random(rows) < 0.1)


@guide("time series: window, flat_map")
def windows(folder: Path) -> Build:
    series, _ = _table(5_000, 8)
    return lambda calls: (
        Dataset.from_tensor_slices(series)
        .window(25, shift=1, drop_remainder=True)
        .flat_map(lambda window: window.batch(25))
        .map(lambda window: (window[:-1], window[-1, 0]), calls)
        .shuffle(500)
        .batch(32)
    )


@guide("timeseries_dataset_from_array")
def keras_windows(folder: Path) -> Build:
    series, _ = _table(5_000, 14)
    return lambda calls: tf.keras.utils.timeseries_dataset_from_array(
        series[:-24], series[24:, 1], 24, shuffle=True, seed=1, batch_size=32
    )


@guide("bucket_by_sequence_length")
def buckets(folder: Path) -> Build:
    rng = np.random.default_rng(0)
    tokens, lengths = rng.integers(1, 8_000, (5_000, 80)), rng.integers(4, 80, 5_000)
    return lambda calls: (
        Dataset.from_tensor_slices((tokens, lengths))
        .shuffle(1_000)
        .map(lambda row, length: row[:length], calls)
        .bucket_by_sequence_length(lambda row: tf.shape(row)[0], [16, 32, 48], [64, 48, 32, 32])
    )


@guide("oversampling by sample_from_datasets")
def oversampling(folder: Path) -> Build:
    features, labels = _table(10_000, 29)

    def build(calls: int | None) -> Any:
        classes = [
            Dataset.from_tensor_slices((features[labels == kind], labels[labels == kind]))
            .shuffle(2_000)
            .repeat()
            for kind in (0, 1)
        ]
        return Dataset.sample_from_datasets(classes, [0.5, 0.5]).batch(128).take(60)

    return build


@guide("rejection_resample")
def resampling(folder: Path) -> Build:
    table = _table(10_000, 29)
    return lambda calls: (
        Dataset.from_tensor_slices(table)
        .rejection_resample(lambda _, label: label, [0.7, 0.3], [0.9, 0.1], seed=1)
        .map(lambda _, example: example, calls)
        .batch(64)
    )


@guide("mixup, with gamma numbers", tolerance=1e-5)
def mixup(folder: Path) -> Build:
    images, labels = _table(4_096, 28 * 28)
    table = images.reshape(-1, 28, 28, 1), tf.one_hot(labels, 10)

    def mix(first: Any, second: Any) -> Any:
        size = tf.shape(first[0])[0]
        ours, theirs = tf.random.gamma([size], 0.2), tf.random.gamma([size], 0.2)
        share = tf.math.divide_no_nan(ours, ours + theirs)
        pixels, classes = tf.reshape(share, [size, 1, 1, 1]), tf.reshape(share, [size, 1])
        return (
            first[0] * pixels + second[0] * (1 - pixels),
            first[1] * classes + second[1] * (1 - classes),
        )

    def build(calls: int | None) -> Any:
        sides = (Dataset.from_tensor_slices(table).shuffle(1_024).batch(64) for _ in range(2))
        return Dataset.zip(*sides).map(mix, calls)

    return build


@guide("cache in a file")
def file_cache(folder: Path) -> Build:
    table = _table(5_000, 64)

    def build(calls: int | None) -> Any:
        name = str(folder / f"cache_{len(list(folder.iterdir()))}")
        Path(f"{name}.taken").touch()
        scaled = Dataset.from_tensor_slices(table).map(lambda x, y: (x / 4, y), calls)
        return scaled.cache(name).shuffle(1_000).batch(64)

    return build


@guide("from_generator, padded_batch")
def generator(folder: Path) -> Build:
    series, labels = _table(3_000, 40)

    def rows() -> Iterator[Any]:
        for index, row in enumerate(series):
            yield row[: 5 + index % 35], labels[index]

    signature = tf.TensorSpec([None], tf.float32), tf.TensorSpec([], tf.int32)
    return lambda calls: (
        Dataset.from_generator(rows, output_signature=signature).shuffle(100).padded_batch(32)
    )


@guide("numpy_function")
def numpy_function(folder: Path) -> Build:
    table = _table(3_000, 256)

    def smoothed(row: Any) -> Any:
        return np.convolve(row, np.array([0.25, 0.5, 0.25], np.float32), "same")

    def prepare(row: Any, label: Any) -> Any:
        return tf.ensure_shape(tf.numpy_function(smoothed, [row], tf.float32), [256]), label

    return lambda calls: Dataset.from_tensor_slices(table).map(prepare, calls).batch(32)


@guide("py_function")
def py_function(folder: Path) -> Build:
    rng = np.random.default_rng(0)
    lines = [" ".join(map(str, rng.integers(0, 999, rng.integers(3, 20)))) for _ in range(2_000)]

    def encode(line: Any) -> Any:
        return np.array([int(word) for word in line.numpy().split()])

    def prepare(line: Any) -> Any:
        return tf.ensure_shape(tf.py_function(encode, [line], tf.int64), [None])

    return lambda calls: Dataset.from_tensor_slices(lines).map(prepare, calls).padded_batch(32)
