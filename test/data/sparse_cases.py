"""Pipelines with sparse and ragged tensors, as users of TensorFlow write them."""

import numpy as np
import tensorflow as tf

Dataset, io, sparse, ragged = tf.data.Dataset, tf.io, tf.sparse, tf.ragged


def feature(values):
    kinds = {bytes: "bytes_list", float: "float_list", int: "int64_list"}
    return {kinds[type(values[0])]: {"value": values}} if values else {}


def sequence_example(context, **lists):
    steps = {key: {"feature": [feature(step) for step in items]} for key, items in lists.items()}
    message = tf.train.SequenceExample(
        context={"feature": {key: feature(values) for key, values in context.items()}},
        feature_lists={"feature_list": steps} if lists else None,
    )
    return message.SerializeToString(deterministic=True)


def example(**features):
    return sequence_example(features)


ROWS = ragged.constant([[3, 1, 4], [], [1, 5], [9, 2, 6, 5], [3]], tf.int64)
NESTED = ragged.constant([[[1.0, 2.0], [3.0]], [], [[4.0], [], [5.0, 6.0]], [[7.0]]])
WORDS = ragged.constant([["a", "bc"], ["d"], [], ["e", "f", "a"], ["g"]])
MATRIX = sparse.from_dense([[1.0, 0, 2, 0], [0, 0, 0, 0], [0, 3, 0, 4], [5, 0, 0, 0]])
TABLE = np.arange(30, dtype=np.float32).reshape(10, 3)
RECORDS = [
    example(ids=row, weights=[0.5 * i for i in row], words=[b"w%d" % i for i in row], n=[len(row)])
    for row in ROWS.to_list()
] + [example(n=[0])]
SEQUENCES = [
    sequence_example({"n": [n], "tags": [1] * n}, xy=[[i, 0.5] for i in map(float, range(n))],
                     ids=[list(range(i + 1)) for i in range(n)])
    for n in (2, 1, 3)
]  # fmt: skip
FEATURES = {
    "ids": io.VarLenFeature(tf.int64),
    "words": io.RaggedFeature(tf.string),
    "weights": io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
    "n": io.FixedLenFeature([], tf.int64),
}
UNPADDED = {key: kind for key, kind in FEATURES.items() if key != "weights"}
PARTITIONED = {
    "words": io.RaggedFeature(tf.string, partitions=[io.RaggedFeature.RowLengths("n")]),
    "pairs": io.SparseFeature("ids", "weights", tf.float32, 10),
}
CONTEXT = {"n": io.FixedLenFeature([], tf.int64), "tags": io.VarLenFeature(tf.int64)}
STEPS = {"xy": io.FixedLenSequenceFeature([2], tf.float32), "ids": io.VarLenFeature(tf.int64)}


def rows():
    return Dataset.from_tensor_slices(ROWS)


def records():
    return Dataset.from_tensor_slices(RECORDS)


def ranges():
    return Dataset.range(7).map(tf.range)


def parts(x):
    return x.indices, x.values, x.dense_shape


STAGES = {
    "ragged slices": rows,
    "nested slices": lambda: Dataset.from_tensor_slices(NESTED).batch(2).batch(2),
    "whole tensors": lambda: Dataset.from_tensors(
        {"a": WORDS.with_row_splits_dtype(tf.int32), "b": MATRIX, "c": ROWS[:0]}
    ),
    "sparse slices": lambda: Dataset.from_tensor_slices(MATRIX).batch(2).batch(2).unbatch(),
    "shuffled and cached": lambda: rows().cache().shuffle(5, seed=1).repeat(2).batch(3),
    "filtered": lambda: rows().filter(lambda x: tf.size(x) > 1).batch(2).unbatch(),
    "padded": lambda: rows().map(lambda x: x * 2).padded_batch(2),
    "zipped": lambda: Dataset.zip(rows(), Dataset.from_tensor_slices(WORDS)).batch(2).prefetch(1),
    "ragged_batch": lambda: ranges().ragged_batch(3),
    "ragged_batch of matrices": lambda: ranges().map(lambda x: x[:, None] + [0, 1]).ragged_batch(4),
    "ragged_batch twice": lambda: (
        ranges().ragged_batch(2, True, row_splits_dtype=tf.int32).batch(2)
    ),
    "sparse_batch": lambda: ranges().sparse_batch(3, [8]).map(parts),
    "sparse_batch of matrices": lambda: ranges().map(lambda x: x[None]).sparse_batch(4, [2, 7]),
    "flat_map": lambda: Dataset.from_tensor_slices(NESTED).flat_map(Dataset.from_tensor_slices),
    "scan": lambda: rows().batch(2).scan(MATRIX, lambda a, x: (a * 2.0, (a, x))),
    "parse, batch": lambda: (
        records().map(lambda x: io.parse_single_example(x, UNPADDED)).ragged_batch(4)
    ),
    "batch, parse": lambda: records().batch(4).map(lambda x: io.parse_example(x, FEATURES)),
    "partitions": lambda: records().map(lambda x: io.parse_single_example(x, PARTITIONED)),
    "batched partitions": lambda: (
        records().batch(4).map(lambda x: io.parse_example(x, PARTITIONED))
    ),
    "parsing stage": lambda: (
        records().batch(4).apply(tf.data.experimental.parse_example_dataset(FEATURES))
    ),
    "sequence": lambda: Dataset.from_tensor_slices(SEQUENCES).map(
        lambda x: io.parse_single_sequence_example(x, CONTEXT, STEPS)
    ),
    "sequences": lambda: Dataset.from_tensors(SEQUENCES).map(
        lambda x: io.parse_sequence_example(x, CONTEXT, STEPS | {"ids": io.RaggedFeature(tf.int64)})
    ),
    "serialized tensors": lambda: (
        Dataset.range(40)
        .map(lambda i: io.serialize_tensor(tf.range(i // 25 + 1) * i))
        .cache()
        .map(lambda x: io.parse_tensor(x, tf.int64))
    ),
}

ON_SPARSE = {
    "to_dense": lambda x: sparse.to_dense(x, -1),
    "transpose": lambda x: sparse.transpose(x),
    "reshape": lambda x: sparse.reshape(sparse.expand_dims(x, 1), [-1, 2]),
    "concat": lambda x: sparse.concat(1, [x, sparse.slice(x, [0, 1], [3, 2])], True),
    "split": lambda x: tuple(sparse.split(sp_input=x, num_split=3, axis=1)),
    "add": lambda x: (sparse.add(x, sparse.transpose(x)), sparse.add(x, tf.ones((4, 4)))),
    "extremes": lambda x: (sparse.maximum(x, sparse.eye(4)), sparse.minimum(x, sparse.eye(4))),
    "scale": lambda x: (x * 2.0, x / [1.0, 2, 4, 8], sparse.map_values(tf.square, x)),
    "reduce": lambda x: (sparse.reduce_sum(x), sparse.reduce_max(x, 1, output_is_sparse=True)),
    "softmax": lambda x: sparse.softmax(x),
    "matmul": lambda x: sparse.sparse_dense_matmul(x, TABLE[:4]),
    "fill": lambda x: tuple(sparse.fill_empty_rows(x, 7)),
    "retain": lambda x: sparse.reset_shape(sparse.retain(x, x.values > 2)),
    "indicator": lambda x: sparse.to_indicator(tf.cast(x, tf.int64), 6),
    "bincount": lambda x: tf.math.bincount(tf.cast(x, tf.int32), axis=-1),
    "sparse bincount": lambda x: sparse.bincount(tf.cast(x, tf.int64), axis=-1),
    "embedding": lambda x: tf.nn.embedding_lookup_sparse(TABLE, tf.cast(x, tf.int64), None),
    "safe embedding": lambda x: tf.nn.safe_embedding_lookup_sparse(
        TABLE, tf.cast(x, tf.int64), x, combiner="sqrtn", max_norm=20
    ),
    "cross": lambda x: sparse.cross_hashed([tf.cast(x, tf.int64), tf.constant([["a"]] * 4)], 100),
    "strings": lambda x: parts(io.deserialize_many_sparse(io.serialize_many_sparse(x), tf.float32)),
    "ragged": lambda x: tf.RaggedTensor.from_sparse(tf.RaggedTensor.from_tensor(
        sparse.to_dense(x), padding=0).to_sparse()),
    "sets": lambda x: tf.sets.size(tf.sets.union(tf.cast(x, tf.int64), ROWS[:4].to_sparse())),
    "dense sets": lambda x: tf.sets.difference([[1, 3]] * 4, tf.cast(x, tf.int32)),
    "edit distance": lambda x: tf.edit_distance(tf.cast(x, tf.int64), ROWS[:4].to_sparse()),
}  # fmt: skip

ON_RAGGED = {
    "to_tensor": lambda x: (x.to_tensor(), x.to_tensor(-1, shape=[None, 3]), x.bounding_shape()),
    "slices": lambda x: (x[:, :2], x[1:, -1:], x[::-1, ::2], x[3], x[:, None]),
    "gather": lambda x: (tf.gather(x, [[3, 0]]), tf.gather(TABLE, x), tf.gather_nd(x, [[0, 1]])),
    "join": lambda x: (tf.concat([x, x], 1), ragged.stack([x, x], 1), tf.tile(x, [2, 2])),
    "reduce": lambda x: (tf.reduce_sum(x, 1), tf.reduce_max(x, 0), tf.reduce_any(x > 3, 1)),
    "mean": lambda x: tf.math.reduce_std(tf.cast(x[2:], tf.float32), 1),
    "mask": lambda x: (ragged.boolean_mask(x, x > 2), tf.where(x > 2, x, -x)),
    "broadcast": lambda x: x + tf.range(5, dtype=tf.int64)[:, None],
    "range": lambda x: ragged.range(x.row_lengths()),
    "row ids": lambda x: tf.RaggedTensor.from_value_rowids(x.values, x.value_rowids()).to_tensor(),
    "reverse": lambda x: (tf.reverse(x, [1]), tf.one_hot(x, 3), tf.cumsum(x, 1)),
    "merge": lambda x: tf.expand_dims(x, 1).merge_dims(0, 1),
    "partitions": lambda x: ragged.stack_dynamic_partitions(x.values, x.values % 3, 3),
    "segments": lambda x: tf.math.unsorted_segment_sum(x, [0, 1, 0, 1, 1], 2),
    "map_fn": lambda x: tf.map_fn(tf.sort, x),
    "map_fn to ragged": lambda x: tf.map_fn(
        tf.range, x.row_lengths(), fn_output_signature=tf.RaggedTensorSpec([None], tf.int64)
    ),
    "cross": lambda x: (ragged.cross([x, WORDS]), ragged.cross_hashed([x, WORDS], 50)),
    "bincount": lambda x: (tf.math.bincount(x, axis=-1), sparse.bincount(x, axis=-1)),
    "embedding": lambda x: tf.nn.safe_embedding_lookup_sparse(TABLE, x),
    "split": lambda x: tuple(tf.split(x, [2, 3])),
    "softmax": lambda x: tf.nn.softmax(tf.cast(x, tf.float32)),
    "shape": lambda x: tf.zeros(tf.shape(x)),
    "loop": lambda x: tf.while_loop(
        lambda rows: tf.size(rows) < 30, lambda rows: [tf.concat([rows, rows], 1)], [x]
    )[0],
    "crossing layer": lambda x: tf.keras.layers.HashedCrossing(20, output_mode="one_hot")(
        (x.values, x.value_rowids())
    ),
}

PIPELINES = dict(STAGES)
for name, function in ON_SPARSE.items():
    PIPELINES[f"sparse {name}"] = lambda f=function: Dataset.from_tensors(MATRIX).map(f)
for name, function in ON_RAGGED.items():
    PIPELINES[f"ragged {name}"] = lambda f=function: Dataset.from_tensors(ROWS).map(f)
