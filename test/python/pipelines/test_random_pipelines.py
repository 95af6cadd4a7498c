"""Who owns a pipeline's random orders and caches, and what shards and copies make of them."""

import json
import multiprocessing
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
import random_pipelines

Dataset = hr.data.Dataset
RECORDED = json.loads(random_pipelines.RECORDING.read_text())
ROWS = 60
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def noise(x, seed=0):
    """As `tf.random.uniform([], 0, 100, tf.int64, seed)`."""
    seeds = {"seed": 87654321, "seed2": seed} if seed else {}
    return hr.op("RandomUniformInt", hr.op("Shape", x), np.int64(0), np.int64(100), **seeds)


def copy_of(item):
    return pickle.loads(pickle.dumps(item))


def assert_partition(parts, rows=ROWS):
    assert sorted(int(x) for part in parts for x in part) == list(range(rows))


@pytest.mark.parametrize("passes", ["none", "default"])
def test_shared_stages_give_tensorflows_orders_in_each_epoch(passes):
    for seed, wanted in zip(random_pipelines.RECORDED_SEEDS, RECORDED, strict=True):
        case = random_pipelines.grow(hr.data, seed, noise)
        assert random_pipelines.epochs(case, lambda x: x.elements(passes=passes)) == wanted, seed


def fixed():
    return Dataset.range(ROWS).shuffle(ROWS, reshuffle_each_iteration=False)


def filled():
    cached = Dataset.range(ROWS).shuffle(ROWS).cache()
    next(iter(cached))  # so that the cache does not hold the first order
    list(cached)
    return cached


@pytest.mark.parametrize("sent", [lambda x: x, copy_of, lambda x: copy_of(x.elements())])
@pytest.mark.parametrize("make", [fixed, filled])
def test_a_split_by_take_and_skip_is_disjoint_in_every_epoch(make, sent):
    whole = make()
    parts = sent(whole.take(45)), sent(whole.skip(45))
    for _ in range(2):
        assert_partition(parts)
    assert list(whole) != list(range(ROWS))


def test_a_split_is_disjoint_in_sessions_and_by_name():
    whole = fixed()
    rows = []
    for part in (whole.take(45), whole.skip(45)):
        start, batch = part.batch(ROWS).make_iterator()
        session = hr.Session(part.graph)
        session.run(start)
        rows.append(session.run(batch))
    assert_partition(rows)

    graph = hr.Graph.from_text(whole.graph.to_text().replace("_history", "_forgotten"))
    stages = [node for node in graph.nodes if node.op in ("TakeDataset", "SkipDataset")]
    assert_partition([hr.data.from_graph(graph, stage) for stage in stages])


def test_unrelated_unseeded_shuffles_differ():
    assert list(fixed()) != list(fixed())


def test_zipped_maps_of_one_fixed_order_stay_paired():
    whole = fixed()
    pairs = copy_of(Dataset.zip(whole.map(lambda x: x * 2), whole.map(lambda x: -x)))
    assert all(double == -2 * negative for double, negative in pairs)


def test_readers_of_one_shuffle_draw_successive_orders():
    shuffled = Dataset.range(6).shuffle(6, seed=5)
    assert list(Dataset.zip(shuffled, shuffled))[:3] == [(1, 2), (2, 1), (5, 5)]


def test_a_repeat_draws_one_order_more_than_it_reads():
    batches = Dataset.range(5).shuffle(5, seed=3).batch(5).repeat(2)
    list(batches)
    assert next(iter(batches)).tolist() == [0, 1, 4, 2, 3]


@pytest.mark.parametrize("calls", [None, 4])
def test_a_seeded_op_starts_again_with_each_iterator_and_an_unseeded_one_does_not(calls):
    def slow_noise(seed):
        work = np.ones(1 << 17, np.float32)  # enough for a parallel map to use its threads
        return lambda x: (noise(x, seed), hr.op("Tanh", x.astype("float32") + work))

    def numbers(dataset):
        return [int(x) for x, _ in dataset]

    seeded = Dataset.range(200).map(slow_noise(3), calls)
    assert numbers(seeded)[:3] == numbers(Dataset.range(3).map(slow_noise(3)))
    assert numbers(seeded) == numbers(seeded)
    unseeded = Dataset.range(20).map(slow_noise(0), calls)
    assert numbers(unseeded) != numbers(unseeded)


@pytest.mark.parametrize("passes", ["none", "default"])
def test_each_call_of_a_seeded_function_starts_from_the_seed(passes):
    graph = hr.Graph.from_text("""headrace 1
        image = StatefulPartitionedCall() f=@flip Tout=[float32]
        mask = StatefulPartitionedCall() f=@flip Tout=[float32]
        function flip {
          shape = Const() value=int32<1>[4]
          draw = RandomUniform(shape) dtype=float32 seed=1 seed2=2
          result = _Retval(draw) index=0
        }""")
    session = hr.Session(graph, passes)
    first, second = (np.array(session.run(["image", "mask"])) for _ in range(2))
    np.testing.assert_array_equal([first[0], second[0]], [first[1], second[1]])
    assert not np.array_equal(first, second)


SHARDED = {
    "shuffled": lambda: Dataset.range(ROWS).shuffle(ROWS),
    "seeded": lambda: Dataset.range(ROWS).shuffle(ROWS, seed=1),
    "shuffled_inside": lambda: Dataset.range(0, ROWS, 10).interleave(
        lambda x: Dataset.range(x, x + 10).shuffle(10), 3, num_parallel_calls=2
    ),
    "randomly_delayed": lambda: (
        Dataset.range(ROWS)
        .interleave(lambda x: Dataset.range(noise(x) % 3, -1, -1).map(lambda i: x + i * ROWS), 4)
        .filter(lambda x: x < ROWS)
    ),
    "read_ahead": lambda: Dataset.range(ROWS).shuffle(ROWS).repeat().prefetch(500).take(ROWS),
}


@pytest.mark.parametrize("sent", [lambda x: x, copy_of])
@pytest.mark.parametrize("whole", [lambda x: x, Dataset.elements])
@pytest.mark.parametrize("name", SHARDED)
def test_shards_partition_the_data_and_reshuffle(name, whole, sent):
    pipeline = whole(SHARDED[name]())
    shards = [sent(pipeline.shard(3, index)) for index in range(3)]
    epochs = [[list(shard) for shard in shards] for _ in range(3)]
    for parts in epochs:
        assert_partition(parts)
    assert epochs[0] != epochs[1] != epochs[2]


@pytest.mark.parametrize("name", SHARDED)
def test_a_peek_at_one_shard_is_no_epoch(name):
    elements = SHARDED[name]().elements()
    shards = [elements.shard(3, index) for index in range(3)]
    for _ in range(3):
        for _ in range(2):
            next(iter(shards[0]))
        assert_partition([list(shard) for shard in shards])


@pytest.mark.parametrize("name", SHARDED)
def test_workers_that_last_one_epoch_reshuffle_by_its_number(name):
    elements = SHARDED[name]().elements()

    def parts(epoch):
        return [
            list(copy_of(elements).for_epoch(epoch).shard(3, 0)),
            list(copy_of(elements.for_epoch(epoch).shard(3, 1))),
            list(copy_of(elements.shard(3, 2)).for_epoch(epoch)),
        ]

    for epoch in range(3):
        assert_partition(parts(epoch))
    assert parts(0) != parts(1) == parts(1)


def test_a_shard_that_is_asked_for_in_each_epoch_moves_on():
    elements = SHARDED["shuffled"]().elements()
    first, second = ([list(elements.shard(2, index)) for index in range(2)] for _ in range(2))
    assert first != second
    assert_partition(second)


def test_shards_that_feeds_choose_partition_the_data():
    graph = hr.Graph()
    index = graph.placeholder("index", "int64", [])
    shard = Dataset.range(graph.constant(ROWS, "int64")).shuffle(ROWS).shard(2, index)
    assert_partition([shard.elements({index: which}) for which in range(2)])


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
@pytest.mark.parametrize("whole", [lambda x: x, Dataset.elements])
def test_shards_of_a_default_interleave_agree_on_machines_with_other_cores(whole):
    pipeline = whole(Dataset.range(0, 16, 4).interleave(lambda x: Dataset.range(x, x + 4)))
    on_one_core = """
import os, pickle, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print([int(x) for x in pickle.load(sys.stdin.buffer)])"""
    sent = pickle.dumps(pipeline.shard(2, 1))
    output = subprocess.check_output([sys.executable, "-c", on_one_core], input=sent)
    assert_partition([pipeline.shard(2, 0), json.loads(output)], 16)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_draw_different_unseeded_numbers(method):
    context = multiprocessing.get_context(method)
    elements = Dataset.range(20).map(noise).elements()
    results = context.SimpleQueue()
    workers = [context.Process(target=put_all, args=(elements, results)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
        assert worker.exitcode == 0
    assert len({tuple(results.get()), tuple(results.get()), tuple(elements)}) == 3


def put_all(elements, results):
    results.put(list(elements))


def test_a_cache_that_depends_on_a_feed_is_not_shared():
    graph = hr.Graph()
    x = graph.placeholder("x", "int32", [2])
    cached = Dataset.from_tensor_slices(x).cache()
    assert [list(cached.elements({x: rows})) for rows in ([1, 2], [3, 4])] == [[1, 2], [3, 4]]


def test_a_cache_of_known_length_is_full_at_its_last_element():
    cached = Dataset.range(ROWS).shuffle(ROWS).cache()
    assert list(cached.take(ROWS)) == list(cached)


RUNS_OUT = """headrace 1
    zero = Const() value=int64<>[0]
    one = Const() value=int64<>[1]
    three = Const() value=int64<>[3]
    nine = Const() value=int64<>[9]
    few = RangeDataset(zero, three, one) output_types=[int64] output_shapes=[<>]
    iterator = IteratorV2()
    start = MakeIterator(few, iterator)
    many = RangeDataset(zero, nine, one, ^start) output_types=[int64] output_shapes=[<>]
    mapped = {stage} f=@read output_types=[int64] output_shapes=[<>] {preserving}
    dataset = BatchDataset(mapped, one) output_types=[int64] output_shapes=[<?>]
    function read {{
      x = _Arg() T=int64 index=0
      iterator = _Arg() T=resource index=1
      next = IteratorGetNext(iterator) output_types=[int64] output_shapes=[<>]
      result = _Retval(next) index=0
    }}"""


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize(
    "stage", ["MapDataset(many, iterator)", "ParallelMapDatasetV2(many, iterator, one)"]
)
def test_out_of_range_inside_a_map_is_as_preserve_cardinality_says(stage, passes):
    def elements(preserves):
        text = RUNS_OUT.format(stage=stage, preserving=f"preserve_cardinality={preserves}")
        graph = hr.Graph.from_text(text)
        return hr.data.from_graph(graph, passes=passes)

    assert [int(x[0]) for x in elements("false")] == [0, 1, 2]
    with pytest.raises(hr.InvalidArgumentError, match="not the end of the data"):
        list(elements("true"))
