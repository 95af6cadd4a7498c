"""Cardinalities and element specs are tf.data's, whatever the passes."""

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow")
Dataset, experimental = tf.data.Dataset, tf.data.experimental

SOURCES = {
    "ten": lambda: Dataset.range(10),
    "empty": lambda: Dataset.range(0),
    "endless": lambda: Dataset.range(3).repeat(),
    "unknown": lambda: Dataset.range(10).filter(lambda x: x > 2),
}
TEN, ENDLESS, UNKNOWN = SOURCES["ten"], SOURCES["endless"], SOURCES["unknown"]
FEATURES = {"a": tf.io.FixedLenFeature([], tf.int64, 0)}
COUNTER = experimental.Reducer(lambda _: np.int64(0), lambda n, _: n + 1, lambda n: n)


def with_thread_options(dataset):
    options = tf.data.Options()
    options.threading.private_threadpool_size = 2
    return dataset.with_options(options)


STAGES = {
    "map": lambda d: d.map(lambda x: {"a": x + 1, "b": (tf.fill([2], x), None)}).map(lambda x: x),
    "parallel_map": lambda d: d.map(lambda x: x + 1, 2).map(lambda x: x * 2).skip(1).take(4),
    "map_then_batch": lambda d: d.map(lambda x: x + tf.random.uniform([], 0, 9, x.dtype)).batch(4),
    "map_and_batch": lambda d: d.apply(experimental.map_and_batch(lambda x: x + 1, 4)),
    "numpy_function": lambda d: d.map(lambda x: tf.numpy_function(abs, [x], tf.int64)).batch(3),
    "idle_filter": lambda d: d.filter(lambda x: True).batch(2),
    "take": lambda d: d.take(4),
    "take_none": lambda d: d.take(0),
    "take_all": lambda d: d.take(-1),
    "skip": lambda d: d.skip(4),
    "skip_all": lambda d: d.skip(-1),
    "repeat": lambda d: d.repeat(3),
    "repeat_none": lambda d: d.repeat(0),
    "repeat_for_ever": lambda d: d.repeat(),
    "shard": lambda d: d.shard(3, 1),
    "shuffle": lambda d: d.shuffle(4).cache().prefetch(1),
    "shuffle_and_repeat": lambda d: d.apply(experimental.shuffle_and_repeat(4, 3)),
    "shuffle_for_ever": lambda d: d.apply(experimental.shuffle_and_repeat(4)),
    "options": with_thread_options,
    "enumerate": lambda d: d.enumerate(),
    "zip": lambda d: Dataset.zip(d, TEN()),
    "zip_endless": lambda d: Dataset.zip(d, ENDLESS()),
    "zip_unknown": lambda d: Dataset.zip(d, UNKNOWN()),
    "concatenate": lambda d: d.concatenate(TEN()),
    "concatenate_endless": lambda d: d.concatenate(ENDLESS()),
    "concatenate_unknown": lambda d: d.concatenate(UNKNOWN()),
    "batch": lambda d: d.batch(4, drop_remainder=True, num_parallel_calls=2),
    "padded_batch": lambda d: d.map(tf.range).padded_batch(4),
    "ragged_batch": lambda d: d.map(tf.range).ragged_batch(4),
    "sparse_batch": lambda d: d.map(tf.range).sparse_batch(4, [10]),
    "unbatch": lambda d: d.batch(4).unbatch(),
    "unbatch_full": lambda d: d.batch(4, True).map(lambda x: x + 1).unbatch(),
    "unbatch_second": lambda d: d.map(lambda x: (tf.range(x * 0 + 2), [x, x])).unbatch(),
    "rebatch": lambda d: d.batch(4).rebatch(3),
    "rebatch_full": lambda d: d.batch(4, True).rebatch(2, True),
    "window": lambda d: d.window(3, 2, 2).map(lambda w: w.cardinality()),
    "full_window": lambda d: d.window(3, 2, 2, True).map(lambda w: w.cardinality()),
    "flat_map": lambda d: d.flat_map(lambda x: Dataset.range(2)),
    "interleave": lambda d: d.interleave(lambda x: Dataset.range(2), 2),
    "parallel_interleave": lambda d: d.interleave(lambda x: Dataset.range(2), 2, 1, 2),
    "scan": lambda d: d.scan(np.int64(0), lambda total, x: (total + x, total)),
    "take_while": lambda d: d.take_while(lambda x: x < 5),
    "unique": lambda d: d.unique(),
    "ignore_errors": lambda d: d.ignore_errors(),
    "asserted": lambda d: d.apply(experimental.assert_cardinality(7)),
    "sample": lambda d: Dataset.sample_from_datasets([d, TEN()]),
    "sample_to_first_end": lambda d: Dataset.sample_from_datasets([d, TEN()], None, 1, True),
    "choose": lambda d: Dataset.choose_from_datasets([d, TEN()], Dataset.range(2)),
    "group_by_window": lambda d: d.group_by_window(lambda x: x % 2, lambda _, w: w.batch(2), 2),
    "group_by_reducer": lambda d: d.apply(experimental.group_by_reducer(lambda x: x % 2, COUNTER)),
    "parse": lambda d: d.map(lambda x: tf.constant([b""])).apply(
        experimental.parse_example_dataset(FEATURES)
    ),
}


def described(spec):
    if isinstance(spec, tf.TypeSpec):
        if not hasattr(spec, "dtype"):
            return None
        shape = None if spec.shape.rank is None else tuple(spec.shape)
        if isinstance(spec, tf.RaggedTensorSpec):
            return spec.dtype.name, shape, spec.ragged_rank, spec.row_splits_dtype.name
        return spec.dtype.name, shape
    return tf.nest.map_structure(described, spec)


@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_agrees(stage):
    wanted, got = {}, {}
    for source, make in SOURCES.items():
        dataset = STAGES[stage](make())
        for passes in ("none", "default"):
            elements = hr.data.from_tf(dataset, passes)
            wanted[source, passes] = int(dataset.cardinality())
            got[source, passes] = elements.cardinality()
        assert elements.element_spec == described(dataset.element_spec)
    assert got == wanted


def test_sources_agree(tmp_path):
    (tmp_path / "lines").write_text("a\nb\n")
    Dataset.range(7).save(str(tmp_path / "saved"))
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    for dataset in (
        Dataset.from_tensors([1, 2]),
        Dataset.from_tensor_slices(np.zeros((9, 1 << 20), np.float32)).batch(2),
        experimental.from_list([1, 2, 3]),
        Dataset.random(1),
        Dataset.counter(),
        Dataset.list_files(str(tmp_path / "l*")),
        tf.data.TextLineDataset(str(tmp_path / "lines")),
        Dataset.from_generator(lambda: [1], output_signature=tf.TensorSpec([], tf.int32)),
        Dataset.load(str(tmp_path / "saved")).batch(2),
        Dataset.range(5).map(table.lookup),
    ):
        assert hr.data.from_tf(dataset).cardinality() == int(dataset.cardinality()), dataset
