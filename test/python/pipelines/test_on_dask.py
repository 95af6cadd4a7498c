"""Pipelines on a real cluster of processes."""

import gc
import os
import signal
import time
from itertools import islice

import numpy as np
import pytest
from distributed import Client, LocalCluster

import headrace as hr
from chains import Dataset, noise, outcomes


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=3, threads_per_worker=1, processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def wide(x):
    """A row of 256 KiB, so that a few make a chunk."""
    return hr.op("Fill", np.int32([32768]), x)


def task_count(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def test_each_epoch_has_the_pipelines_own_order(client):
    rows = Dataset.range(103).map(lambda x: {"x": x, "y": x * x}, 2).shuffle(50).batch(4).elements()
    spread = rows.on_dask(client)
    epochs = [[batch["x"].tolist() for batch in spread] for _ in range(2)]
    assert epochs == [[batch["x"].tolist() for batch in rows.for_epoch(i)] for i in range(2)]
    assert epochs[0] != epochs[1]
    assert len(spread) == len(epochs[0])
    assert [batch["x"].tolist() for batch in spread.epoch(1)] == epochs[1]


@pytest.mark.parametrize("shards", [1, 2, 7])
def test_shards_by_files_have_each_record_once_in_a_repeatable_order(client, tmp_path, shards):
    names = [str(tmp_path / f"{index}.txt") for index in range(7)]
    for index, name in enumerate(names):
        np.savetxt(name, np.arange(5 * index) + 100 * index, "%d")
    lines = Dataset.from_tensor_slices(names).shuffle(7).interleave(hr.data.TextLineDataset, 2)
    rows = lines.filter(lambda line: hr.op("NotEqual", line, "101")).shuffle(9).batch(4).elements()
    spread = rows.on_dask(client, shards, by="files")
    found = np.concatenate(list(spread.epoch(0))).tolist()
    assert sorted(found) == sorted(np.concatenate(list(rows)).tolist())
    assert found == np.concatenate(list(spread.epoch(0))).tolist()


def test_python_functions_reach_the_workers(client):
    scalar = hr.TensorSpec("int64", [])
    rows = Dataset.from_generator(lambda: range(9), scalar)
    rows = rows.map(lambda x: (x, hr.data.numpy_function(lambda _: os.getpid(), [x], scalar)))
    numbers, processes = zip(*rows.elements().on_dask(client), strict=True)
    assert numbers == tuple(range(9))
    assert set(processes) <= set(client.run(os.getpid).values())


def test_a_python_function_that_orders_at_random_loses_nothing(client):
    row = hr.TensorSpec("int64", [None])
    rows = Dataset.range(50).batch(10)
    rows = rows.map(lambda x: hr.data.numpy_function(np.random.permutation, [x], row)).unbatch()
    assert sorted(rows.on_dask(client)) == list(range(50))


def test_a_killed_worker_costs_only_a_retry(client):
    # Each element adds to what was drawn for it before the shuffle, so a retry must find that too.
    rows = Dataset.range(900).map(lambda x: x * 1000 + noise(x)).shuffle(100).map(wide).elements()
    iterator = iter(rows.on_dask(client))
    found = [int(row[0]) for row in islice(iterator, 200)]
    victim = min(client.run(os.getpid).values())
    os.kill(victim, signal.SIGKILL)
    found += [int(row[0]) for row in iterator]
    assert [x // 1000 for x in found] == [int(row[0]) // 1000 for row in rows.for_epoch(0)]
    client.wait_for_workers(3)
    assert victim not in client.run(os.getpid).values()


def test_an_endless_pipeline_is_read_only_as_far_as_it_is_asked_for(client):
    spread = Dataset.range(1 << 60).map(wide).elements().on_dask(client)
    iterator = iter(spread)
    assert [int(row[0]) for row in islice(iterator, 300)] == list(range(300))
    time.sleep(0.3)
    held = client.run(lambda dask_worker: dask_worker.state.nbytes)
    assert 0 < max(held.values()) < 40 << 20
    del iterator, spread
    gc.collect()
    deadline = time.monotonic() + 20
    while task_count(client) > 0 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert task_count(client) == 0


def test_an_error_comes_in_its_place_and_ends_the_epoch(client):
    rows = Dataset.range(20).map(lambda x: x + 0 // (x - 7)).elements()
    assert outcomes(iter(rows.on_dask(client))) == [*range(7), "InvalidArgumentError"]


def test_what_cannot_be_spread_is_refused_at_once(client):
    rows = Dataset.range(4).elements()
    with pytest.raises(TypeError, match=r"expected a distributed\.Client, not str"):
        rows.on_dask("127.0.0.1:8786")
    with pytest.raises(hr.InvalidArgumentError, match="no shard 0 of 0"):
        rows.on_dask(client, 0)
