"""The state that `from_tf` shares with TensorFlow. `make test-tensorflow` runs these."""

import gc
import multiprocessing
import pickle
import weakref

import numpy as np
import pytest

import headrace as hr
import random_pipelines

tf = pytest.importorskip("tensorflow", reason="TensorFlow is not installed")
Dataset = tf.data.Dataset
from_tf = hr.data.from_tf
ROWS = 500
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def by_tensorflow(dataset):
    return [int(x) for x in dataset.as_numpy_iterator()]


def by_us(dataset):
    return [int(x) for x in from_tf(dataset)]


def by_a_copy(dataset):
    return [int(x) for x in pickle.loads(pickle.dumps(from_tf(dataset)))]


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_shared_stages_give_tensorflows_orders_in_each_epoch(seed):
    case = random_pipelines.grow(tf.data, seed, random_pipelines.tensorflow_noise)
    assert random_pipelines.epochs(case, from_tf) == random_pipelines.tensorflow_epochs(seed)


IDLE_STAGES = {
    "identity": lambda rows: rows.map(tf.identity),
    "parallel identity": lambda rows: rows.map(tf.identity, 2),
    "prefetch": lambda rows: rows.prefetch(0),
    "skip": lambda rows: rows.skip(0),
}


@pytest.mark.parametrize("name", IDLE_STAGES)
def test_an_idle_stage_before_a_repeat_changes_the_orders_as_in_tensorflow(name):
    ours, theirs = (IDLE_STAGES[name](Dataset.range(6).shuffle(6, 5)).repeat(2) for _ in range(2))
    assert [by_us(ours) for _ in range(3)] == [by_tensorflow(theirs) for _ in range(3)]


def fixed():
    return Dataset.range(ROWS).shuffle(ROWS, reshuffle_each_iteration=False)


def filled_by(read):
    cached = Dataset.range(ROWS).shuffle(ROWS).cache()
    read(cached)
    return cached


def filled_late():
    shuffled = Dataset.range(ROWS).shuffle(ROWS)
    by_tensorflow(shuffled)
    cached = shuffled.cache()
    by_tensorflow(cached)
    return cached


@pytest.mark.parametrize("second", [by_us, by_a_copy, by_tensorflow])
@pytest.mark.parametrize("make", [fixed, lambda: filled_by(by_tensorflow), filled_late])
def test_a_split_is_disjoint_whoever_reads_its_parts(make, second):
    whole = make()
    for _ in range(2):
        assert sorted(by_us(whole.take(400)) + second(whole.skip(400))) == list(range(ROWS))


@pytest.mark.parametrize("reshuffles", [False, True])
def test_an_unseeded_shuffle_gives_the_order_that_tensorflow_gives_next(reshuffles):
    shuffled = Dataset.range(ROWS).shuffle(ROWS, reshuffle_each_iteration=reshuffles)
    for _ in range(3):
        assert by_us(shuffled) == by_tensorflow(shuffled)


def test_a_cache_that_we_fill_is_what_tensorflow_would_have_filled():
    cached = filled_by(by_us)
    assert by_us(cached.skip(400)) == by_tensorflow(cached.skip(400))


def test_a_cache_that_tensorflow_fills_later_is_taken_too():
    cached = Dataset.range(20).map(lambda _: tf.random.uniform([], 0, 1 << 30, tf.int32)).cache()
    elements = from_tf(cached)
    assert by_tensorflow(cached) == list(elements)


def test_a_filled_cache_outlasts_its_file_and_keeps_ragged_rows(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("a\nbcd\n")
    lines = tf.data.TextLineDataset(str(path))
    cached = lines.map(lambda x: (x, tf.io.decode_raw(x, tf.uint8))).cache()
    wanted = list(cached.as_numpy_iterator())
    path.unlink()
    np.testing.assert_equal(list(from_tf(cached)), wanted)


def test_zipped_maps_of_one_fixed_order_stay_paired():
    whole = fixed()
    pairs = Dataset.zip(whole.map(lambda x: x * 2), whole.map(lambda x: -x))
    graph = hr.load(pairs._as_serialized_graph().numpy())
    for elements in (from_tf(pairs), hr.data.from_graph(graph)):
        assert all(double == -2 * negative for double, negative in elements)


def test_from_tf_goes_on_from_tensorflows_order_and_leaves_that_alone():
    def make():
        return Dataset.range(9).shuffle(9, seed=4)

    twin, shuffled = make(), make()
    orders = [by_tensorflow(twin) for _ in range(4)]
    assert by_tensorflow(shuffled) == orders[0]
    assert [by_us(shuffled.map(lambda x: x)) for _ in range(3)] == orders[1:]
    assert by_tensorflow(shuffled) == orders[1]


def test_an_image_and_its_mask_are_flipped_alike():
    flip = tf.function(lambda x: tf.image.random_flip_left_right(x, seed=1))
    pixels = np.arange(4, dtype=np.float32).reshape(1, 4, 1)
    pairs = Dataset.from_tensors(pixels).repeat(64).map(lambda x: (flip(x), flip(x)))
    found = list(from_tf(pairs))
    np.testing.assert_equal(found, list(pairs.as_numpy_iterator()))
    assert all(np.array_equal(image, mask) for image, mask in found)


def test_shards_of_an_unseeded_shuffle_partition_it():
    elements = from_tf(Dataset.range(ROWS).shuffle(ROWS))
    shards = [pickle.loads(pickle.dumps(elements.shard(3, index))) for index in range(3)]
    epochs = [[int(x) for shard in shards for x in shard] for _ in range(2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(ROWS))
    assert epochs[0] != epochs[1]


def test_a_forked_worker_can_read_what_its_parent_took_from_tensorflow():
    elements = from_tf(Dataset.range(9).shuffle(9, seed=1).cache())
    worker = multiprocessing.get_context("fork").Process(target=list, args=[elements], daemon=True)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0


def test_a_cache_goes_with_its_dataset():
    source = Dataset.range(9).shuffle(9)
    elements = from_tf(source.cache())
    histories = list(map(weakref.ref, elements._lineage.histories.values()))
    del elements
    gc.collect()
    assert sum(history() is not None for history in histories) == 1  # the shuffle's
