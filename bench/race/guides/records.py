"""Records with sparse, ragged and sequence features."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .registry import Build, guide


def _feature(values: Sequence[Any]) -> Any:
    if isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
    if isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def _features(features: dict[str, Sequence[Any]]) -> Any:
    return tf.train.Features(feature={key: _feature(values) for key, values in features.items()})


def _example(**features: Sequence[Any]) -> bytes:
    return bytes(
        tf.train.Example(features=_features(features)).SerializeToString(deterministic=True)
    )


def _sequence_example(context: dict[str, Sequence[Any]], **lists: Sequence[Sequence[Any]]) -> bytes:
    steps = {key: tf.train.FeatureList(feature=map(_feature, rows)) for key, rows in lists.items()}
    message = tf.train.SequenceExample(
        context=_features(context), feature_lists=tf.train.FeatureLists(feature_list=steps)
    )
    return bytes(message.SerializeToString(deterministic=True))


def _write(folder: Path, records: Iterable[bytes], times: int = 4) -> str:
    path = str(folder / "records.tfrecord")
    with tf.io.TFRecordWriter(path) as writer:
        for record in list(records) * times:
            writer.write(record)
    return path


def _clicks(folder: Path) -> str:
    rng = np.random.default_rng(0)

    def click() -> bytes:
        history = rng.integers(0, 50_000, rng.integers(1, 40)).tolist()
        return _example(
            user=[int(rng.integers(10**6))],
            history=history,
            dwell=rng.random(len(history)).tolist(),
            genres=rng.choice(20, rng.integers(1, 5), replace=False).tolist(),
            query=[b"word%d" % word for word in rng.integers(0, 5000, rng.integers(1, 6))],
            label=[float(rng.integers(2))],
        )

    return _write(folder, (click() for _ in range(4000)))


_LABEL = {
    "user": tf.io.FixedLenFeature([], tf.int64),
    "label": tf.io.FixedLenFeature([], tf.float32),
}
_VARIABLE = {
    **_LABEL,
    "history": tf.io.VarLenFeature(tf.int64),
    "dwell": tf.io.VarLenFeature(tf.float32),
    "genres": tf.io.VarLenFeature(tf.int64),
}


def _densify(features: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tf.sparse.to_dense(value) if isinstance(value, tf.SparseTensor) else value
        for key, value in features.items()
    }


@guide("VarLen features, parsed and then batched")
def parsed_then_batched(folder: Path) -> Build:
    path = _clicks(folder)
    return lambda calls: (
        tf.data.TFRecordDataset(path)
        .map(lambda record: tf.io.parse_single_example(record, _VARIABLE), calls)
        .shuffle(1000, seed=1)
        .batch(128)
        .map(_densify, calls)
    )


@guide("VarLen features, batched and then parsed")
def batched_then_parsed(folder: Path) -> Build:
    path = _clicks(folder)
    return lambda calls: (
        tf.data.TFRecordDataset(path)
        .batch(128)
        .map(lambda records: _densify(tf.io.parse_example(records, _VARIABLE)), calls)
    )


@guide("Token ids, padded")
def padded_tokens(folder: Path) -> Build:
    path = _clicks(folder)

    def parse(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, _VARIABLE)
        genres = tf.reduce_max(tf.one_hot(parsed["genres"].values, 20), axis=0)
        return tf.cast(tf.sparse.to_dense(parsed["history"]), tf.int32), genres, parsed["label"]

    return lambda calls: tf.data.TFRecordDataset(path).map(parse, calls).padded_batch(64)


@guide("Ragged features")
def ragged_features(folder: Path) -> Build:
    path = _clicks(folder)
    features = {
        **_LABEL,
        "history": tf.io.RaggedFeature(tf.int64),
        "query": tf.io.RaggedFeature(tf.string),
    }

    def prepare(batch: dict[str, Any]) -> Any:
        words = tf.strings.to_hash_bucket_fast(batch["query"], 1000)
        return batch["history"][:, -16:].to_tensor(), words, batch["label"]

    return lambda calls: (
        tf.data.TFRecordDataset(path)
        .map(lambda record: tf.io.parse_single_example(record, features), calls)
        .ragged_batch(128)
        .map(prepare, calls)
    )


@guide("Crosses and embedding bags", tolerance=1e-5)
def crosses(folder: Path) -> Build:
    path = _clicks(folder)
    table = np.random.default_rng(1).normal(size=(1000, 16)).astype(np.float32)
    features = {
        **_LABEL,
        "genres": tf.io.VarLenFeature(tf.int64),
        "query": tf.io.VarLenFeature(tf.string),
    }

    def embed(records: Any) -> Any:
        batch = tf.io.parse_example(records, features)
        crossed = tf.sparse.cross_hashed([batch["genres"], batch["query"]], len(table))
        return tf.nn.safe_embedding_lookup_sparse(table, crossed), batch["label"]

    return lambda calls: tf.data.TFRecordDataset(path).batch(128).map(embed, calls)


@guide("SequenceExamples")
def sequences(folder: Path) -> Build:
    rng = np.random.default_rng(0)

    def sequence(length: int) -> bytes:
        tokens, frames = rng.integers(0, 30_000, (length, 1)), rng.random((length, 8))
        return _sequence_example(
            {"label": [length % 5]}, tokens=tokens.tolist(), frames=frames.tolist()
        )

    path = _write(folder, map(sequence, rng.integers(5, 40, 1000).tolist()), times=8)
    context = {"label": tf.io.FixedLenFeature([], tf.int64)}
    steps = {
        "tokens": tf.io.FixedLenSequenceFeature([], tf.int64),
        "frames": tf.io.FixedLenSequenceFeature([8], tf.float32),
    }
    return lambda calls: (
        tf.data.TFRecordDataset(path)
        .map(lambda record: tf.io.parse_single_sequence_example(record, context, steps), calls)
        .padded_batch(32)
    )


@guide("Serialized tensors")
def serialized_tensors(folder: Path) -> Build:
    arrays = np.random.default_rng(0).random((2000, 16, 8), np.float32)
    tensors = (tf.make_tensor_proto(array).SerializeToString() for array in arrays)
    path = _write(folder, (_example(x=[x], y=[i % 10]) for i, x in enumerate(tensors)), times=8)
    features = {"x": tf.io.FixedLenFeature([], tf.string), "y": tf.io.FixedLenFeature([], tf.int64)}

    def parse(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, features)
        return tf.reshape(tf.io.parse_tensor(parsed["x"], tf.float32), [16, 8]), parsed["y"]

    return lambda calls: tf.data.TFRecordDataset(path).map(parse, calls).batch(64)


@guide("Ragged slices")
def ragged_slices(folder: Path) -> Build:
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 60, 10_000)
    tokens = tf.RaggedTensor.from_row_lengths(rng.integers(0, 10_000, lengths.sum()), lengths)
    return lambda calls: (
        tf.data.Dataset.from_tensor_slices((tokens, lengths % 2))
        .shuffle(2000, seed=1)
        .batch(64)
        .map(lambda x, y: (x.to_tensor(), y), calls)
    )
