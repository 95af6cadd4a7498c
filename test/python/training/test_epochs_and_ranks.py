"""The parts of `to_torch` that need no PyTorch."""

import copy
import multiprocessing

import pytest

from headrace.data import Dataset
from headrace.data._epoch_counter import EpochCounter
from headrace.data._ranks import has_private_order, with_common_seeds


def test_the_workers_of_each_loader_agree():
    counter = EpochCounter()
    arrivals = [(7, 0), (8, 1), (7, 1), (8, 0), (7, 1), (7, 0)]
    assert [counter.join(0, *arrival, 2) for arrival in arrivals] == [0, 1, 0, 1, 2, 2]
    assert counter.join(1, 7, 0, 1) == 0
    assert copy.deepcopy(counter).join(0, 7, 0, 1) == counter.join(0, 7, 0, 1) == 3


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_shares_the_count(method):
    counter = EpochCounter()
    child = multiprocessing.get_context(method).Process(target=counter.set_next, args=(0, 5))
    child.start()
    child.join()
    assert counter.join(0, 0, 0, 1) == 5


def test_pipelines_that_were_built_apart_agree():
    def build(looks):
        rows = Dataset.range(9).shuffle(9).shuffle(9, seed=1)
        for _ in range(looks):
            list(rows)
        return with_common_seeds(
            rows.flat_map(lambda x: Dataset.range(x * 5, x * 5 + 5).shuffle(5)).elements()
        )

    orders = [[list(build(n).for_epoch(epoch).shard(2, 0)) for epoch in (0, 1)] for n in (0, 2)]
    assert orders[0] == orders[1]
    assert orders[0][0] != orders[0][1]


def test_orders_that_a_split_may_rest_on_are_found():
    rows = Dataset.range(9)
    cached = rows.shuffle(9).cache().elements()
    assert not has_private_order(cached)
    list(cached)
    assert has_private_order(cached)
    assert has_private_order(rows.shuffle(9, None, False).elements())
    assert not has_private_order(rows.shuffle(9, 1, False).elements())
