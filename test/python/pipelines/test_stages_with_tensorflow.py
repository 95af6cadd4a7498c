"""Skipped unless TensorFlow is installed; `make test-tensorflow` runs them."""

import gc
import pickle
from itertools import islice

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow")
stage_cases = pytest.importorskip("stage_cases")
Dataset = tf.data.Dataset


def outcomes(iterator, most=60):
    found = []
    while len(found) < most:
        try:
            found.append(next(iterator))
        except StopIteration:
            break
        except (hr.Error, tf.errors.OpError):
            found.append("error")
    return found


def assert_as_in_tensorflow(build, epochs=2):
    tf.random.set_seed(3)
    theirs = build()
    wanted = [outcomes(theirs.as_numpy_iterator()) for _ in range(epochs)]
    for passes in ("none", "default"):
        tf.random.set_seed(3)
        ours = hr.data.from_tf(build(), passes)
        np.testing.assert_equal([outcomes(iter(ours)) for _ in range(epochs)], wanted)


def sleep(microseconds):
    return lambda dataset: tf.data.experimental.from_variant(
        tf.raw_ops.SleepDataset(
            input_dataset=dataset._variant_tensor,
            sleep_microseconds=microseconds,
            **dataset._flat_structure,
        ),
        dataset.element_spec,
    )


def counted(limit):
    yield from ({"x": i, "row": [i] * i, "text": "é" * i} for i in range(limit))


COUNTED = {
    "x": tf.TensorSpec([], tf.int32),
    "row": tf.TensorSpec([None], tf.float32),
    "text": tf.TensorSpec([], tf.string),
}
STAGES = {
    **stage_cases.STAGES,
    "generator": lambda: Dataset.from_generator(counted, args=[4], output_signature=COUNTED),
    "generators in turn": lambda: Dataset.range(4).interleave(
        lambda n: Dataset.from_generator(range, tf.int64, args=[n]), 2, num_parallel_calls=2
    ),
    "generator of a wrong shape": lambda: Dataset.from_generator(
        lambda: [[1], [1, 2], [3]], output_signature=tf.TensorSpec([1], tf.int32)
    ),
    "generator of ragged tensors": lambda: Dataset.from_generator(
        lambda: [(1, tf.ragged.constant([[1, 2], [3]]))],
        output_signature=(tf.TensorSpec([], tf.int32), tf.RaggedTensorSpec([2, None], tf.int32)),
    ).map(lambda x, rows: (rows + x).to_tensor()),
    "sparse elements from a stage that we lack": lambda: (
        Dataset.range(3).map(lambda x: tf.sparse.from_dense([x, 0, 2])).apply(sleep(1))
    ),
    "numpy_function": lambda: Dataset.range(5).map(
        lambda x: tf.numpy_function(
            lambda x: (np.int64(6 // int(x - 2)), b"a" * x), [x], [tf.int64, tf.string]
        ),
        2,
    ),
    "py_function": lambda: Dataset.range(4).map(
        lambda x: tf.py_function(
            lambda x, y: [x * x, y.numpy() + b"!"], [x, "a"], [tf.int64, tf.string]
        )
    ),
    "an op that we lack": lambda: Dataset.range(1, 4).map(
        lambda x: (
            tf.raw_ops.NthElement(input=tf.cast(tf.range(x, 9), tf.float32), n=2)
            + tf.reduce_sum(tf.linalg.eigh(tf.fill([2, 2], tf.cast(x, tf.float32)))[1])
        )
    ),
    "a seeded op that we lack": lambda: Dataset.range(4).map(lambda x: tf.random.poisson([], 30.0)),
    "py_function of another dtype": lambda: Dataset.range(3).map(
        lambda x: tf.py_function(lambda x: np.floor(x.numpy() / 2), [x], tf.int32)
    ),
    "a stage that we lack": lambda: Dataset.range(9).shuffle(9).apply(sleep(1)).batch(2),
}


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_gives_the_elements_and_errors_of_tf_data(name):
    assert_as_in_tensorflow(STAGES[name])
    rows = hr.data.from_tf(STAGES[name]().ignore_errors()).profile()
    assert any("in TensorFlow" in str(row["outside"]) for row in rows) == ("we lack" in name)


def test_the_profile_shows_which_part_ran_where(tmp_path):
    Dataset.range(6).save(str(tmp_path))
    dataset = Dataset.load(str(tmp_path)).map(
        lambda x: tf.math.special.dawsn(tf.cast(x, tf.float32))
    )
    dataset = dataset.batch(2).map(lambda x: tf.numpy_function(np.sort, [x], tf.float32))
    elements = hr.data.from_tf(dataset)
    np.testing.assert_equal(list(elements), list(dataset.as_numpy_iterator()))
    outside = sorted(item for row in elements.profile() for item in row["outside"])
    assert outside[:2] == ["Dawsn in TensorFlow", "sort in Python"]
    assert outside[2].startswith("the stages up to LoadDataset")
    with pytest.raises(
        hr.UnimplementedError, match=r"cannot be pickled, since it runs .* in Tensor"
    ):
        pickle.dumps(elements)
    assert len(list(elements.shard(3, 1))) == 1


def test_a_dropped_iterator_closes_its_generator():
    closed = []

    def endless():
        try:
            yield from range(10**9)
        finally:
            closed.append(True)

    dataset = Dataset.from_generator(endless, output_signature=tf.TensorSpec([], tf.int64))
    iterator = iter(hr.data.from_tf(dataset.prefetch(2)))
    del dataset
    gc.collect()
    assert list(islice(iterator, 3)) == [0, 1, 2]
    del iterator
    assert closed


def test_a_captured_variable_is_read_and_written_as_it_goes():
    factor, calls = tf.Variable(1, dtype=tf.int64), tf.Variable(0)
    dataset = Dataset.range(1, 9).map(lambda x: (x * factor, calls.assign_add(1)))
    elements = hr.data.from_tf(dataset.filter(lambda x, _: factor > 0))
    iterator = iter(elements)
    assert next(iterator) == (1, 1)
    factor.assign(10)
    assert next(iterator) == (20, 2)
    assert calls.numpy() == 2
    factor.assign(7)
    assert next(iter(pickle.loads(pickle.dumps(elements)))) == (7, 3)
    assert calls.numpy() == 2


def test_a_generator_object_goes_on_from_where_it_was():
    ours, theirs = (tf.random.Generator.from_state([-300, 5, 9], "philox") for _ in range(2))
    elements = hr.data.from_tf(Dataset.range(3).map(lambda _: ours.make_seeds(1)))
    assert [row["outside"] for row in elements.profile()] == [[], []]
    np.testing.assert_equal(list(elements), [theirs.make_seeds(1).numpy() for _ in range(3)])
    np.testing.assert_equal(ours.state.numpy(), theirs.state.numpy())


def test_shards_of_what_tensorflow_shuffles_are_refused():
    tf.random.set_seed(None)
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    shuffled = Dataset.range(9).shuffle(9)
    drawn = Dataset.range(9).filter(lambda _: tf.random.poisson([], 1.0) > 0)
    for dataset in (shuffled.map(table.lookup), shuffled.apply(sleep(1)), drawn):
        with pytest.raises(hr.UnimplementedError, match="shards would not agree"):
            hr.data.from_tf(dataset).shard(2, 0)


def test_a_captured_mutable_table_is_tensorflows_own():
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def swap(x):
        before = table.lookup(x % 2)
        table.insert(x % 2, x)
        return before

    assert list(hr.data.from_tf(Dataset.range(4).map(swap))) == [-1, -1, 0, 1]
    assert table.size() == 2


def test_a_cache_that_tensorflow_has_filled_is_read(tmp_path):
    name = str(tmp_path / "cache")
    list(Dataset.range(3).cache(name))
    assert list(hr.data.from_tf(Dataset.range(7, 9).cache(name))) == [0, 1, 2]


def resident_bytes():
    with open("/proc/self/statm") as status:
        return int(status.read().split()[1]) * 4096


def test_large_arrays_are_shared():
    rows = tf.random.stateless_uniform([50_000, 512], [1, 2])
    names = tf.strings.as_string(tf.range(50_000))

    def build():
        dataset = Dataset.from_tensor_slices({"row": rows, "name": names}).map(lambda x: x, 2)
        picked = Dataset.range(50_000).map(lambda index: rows[49_999 - index][: index % 5])
        dataset = Dataset.zip(dataset.cache(), picked).skip(3).shuffle(50).padded_batch(4)
        return dataset.with_options(tf.data.Options()).prefetch(1).unbatch().batch(2).take(3)

    assert_as_in_tensorflow(build)
    before = resident_bytes()
    elements = hr.data.from_tf(build()).shard(2, 0)
    assert len(list(elements)) == 2
    assert resident_bytes() - before < rows.numpy().nbytes / 3


def test_a_split_of_large_arrays_is_the_same_on_both_sides():
    rows = np.arange(9_000, dtype=np.int64)[:, None].repeat(512, 1)
    whole = Dataset.from_tensor_slices(rows).shuffle(9_000, reshuffle_each_iteration=False)
    whole = whole.map(lambda row: row[0])
    parts = [*hr.data.from_tf(whole.skip(99)), *whole.take(99).as_numpy_iterator()]
    assert sorted(parts) == list(range(9_000))
