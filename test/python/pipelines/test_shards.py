"""A shard has its share of the elements, and does only its share of the work."""

import pickle

import numpy as np
import pytest

import headrace as hr
from chains import AUTOTUNE, Dataset, chain, noise, outcomes


@pytest.mark.parametrize("seed", range(200))
def test_a_shard_has_each_nth_element(seed):
    count = 2 + seed % 4
    whole = outcomes(iter(chain(seed, is_random=False)))
    for index in range(count):
        elements = chain(seed, is_random=False).elements(passes=["none", "default"][index % 2])
        shard = elements.shard(count, index)
        assert outcomes(iter(shard)) == whole[index::count]
        if elements.cardinality() == len(whole):
            assert len(shard) == len(whole[index::count])
    nested = chain(seed, is_random=False).elements().shard(2, 1).shard(count, 1)
    assert outcomes(iter(nested)) == whole[1::2][1::count]


def load(x):
    """Its division might fail, as decoding might, and it draws as augmentation does."""
    return x + 0 * noise(x) + 0 // (x + 1)


def mapped_count(elements, take=None):
    rows = [row for row in elements.profile(take) if "Map" in row["op"] and "Flat" not in row["op"]]
    return max(row["elements"] for row in rows)


PIPELINES = {
    "map": lambda d: d.map(load),
    "parallel map, batch": lambda d: d.map(load, AUTOTUNE).batch(10).prefetch(2),
    "map, shuffle": lambda d: d.map(load, 2).shuffle(100).batch(10),
    "map, shuffle, repeat": lambda d: d.take(600).map(load).shuffle(100).repeat(2).batch(10),
    "batch, repeat": lambda d: d.take(600).shuffle(50).map(load, 2).batch(7).repeat(2),
    "zip": lambda d: Dataset.zip(d.map(load, 2), d.map(lambda x: x + 1)).padded_batch(10),
    "take": lambda d: d.repeat().map(load, 2).batch(10).take(120),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_shard_maps_only_its_own_elements(name):
    elements = PIPELINES[name](Dataset.range(1200)).elements(passes="none")
    assert 280 <= mapped_count(elements.shard(4, 1)) <= 320


def test_more_shards_than_an_epoch_has_batches():
    elements = Dataset.range(5).map(load).batch(2).repeat().elements()
    whole = outcomes(iter(elements), 70)
    for index in range(7):
        assert outcomes(iter(elements.shard(7, index)), 10) == whole[index::7]
    assert list(Dataset.range(0).map(load).batch(2).repeat().elements().shard(7, 3)) == []


@pytest.mark.parametrize("passes", ["none", "default"])
def test_an_error_does_not_make_shards_overlap(passes):
    failing = Dataset.range(12).map(lambda x: x + 0 // (x - 4))
    parts = [outcomes(iter(failing.elements(passes=passes).shard(3, i))) for i in range(3)]
    assert parts == [[0, 3, 6, 9], [1, "InvalidArgumentError", 7, 10], [2, 5, 8, 11]]
    kept = failing.filter(lambda x: x != 7).elements(passes=passes)
    parts = [outcomes(iter(kept.shard(3, i))) for i in range(3)]
    assert all(part.count("InvalidArgumentError") == 1 for part in parts)
    numbers = sorted(x for part in parts for x in part if isinstance(x, int))
    assert numbers == [0, 1, 2, 3, 5, 6, 8, 9, 10, 11]


def test_the_pass_moves_a_shard_of_tf_data_only_where_its_errors_stay():
    def ops(dataset):
        nodes = hr.optimize(dataset.graph, "repeat(shard_pushdown)").nodes
        return [node.op for node in nodes if node.op in ("MapDataset", "ShardDataset")]

    safe = Dataset.range(9).map(lambda x: x * 2).map(lambda x: x + 1).shard(2, 1)
    assert ops(safe) == ["ShardDataset", "MapDataset", "MapDataset"]
    assert list(safe) == [3, 7, 11, 15]
    assert ops(Dataset.range(9).map(lambda x: 8 // x).shard(2, 1)) == ["MapDataset", "ShardDataset"]


@pytest.fixture
def files(tmp_path):
    names = [str(tmp_path / f"{index}.txt") for index in range(5)]
    for index, name in enumerate(names):
        np.savetxt(name, np.arange(20) + 20 * index, "%d")
    return names


def numbers(lines):
    return lines.map(lambda line: hr.data.string_to_number(line, "int64"))


def interleaved(names):
    return Dataset.from_tensor_slices(names).shuffle(5).interleave(hr.data.TextLineDataset, 2)


@pytest.mark.parametrize("count", [1, 2, 5, 8])
@pytest.mark.parametrize("read", [hr.data.TextLineDataset, interleaved])
def test_shards_by_files_have_each_record_once_in_each_epoch(files, read, count):
    rows = numbers(read(files)).filter(lambda x: x % 3 > 0).cache().shuffle(30).batch(4).repeat(2)
    whole = rows.elements()
    list(whole)  # its cache is not theirs
    shards = [pickle.loads(pickle.dumps(whole.shard(count, i, by="files"))) for i in range(count)]
    for _ in range(2):
        parts = [np.concatenate(list(shard)).tolist() for shard in shards]
        assert sorted(x for part in parts for x in part) == [
            x // 2 for x in range(200) if x // 2 % 3
        ]
        if count <= len(files):
            assert sum(len({x // 20 for x in part}) for part in parts) == len(files)


def test_shards_by_files_keep_a_split_and_a_cache_file_whole(files, tmp_path):
    fixed = numbers(hr.data.TextLineDataset(files)).shuffle(100, reshuffle_each_iteration=False)
    training = fixed.take(70).cache(tmp_path / "cache").map(load).batch(8).elements()
    parts = [np.concatenate(list(training.shard(3, i, by="files"))) for i in range(3)]
    assert sorted([*np.concatenate(parts), *fixed.skip(70)]) == list(range(100))
    assert len(np.concatenate(list(training))) == 70


def test_an_unknown_way_to_shard_is_refused():
    with pytest.raises(hr.InvalidArgumentError, match="'elements' or by 'files', not 'rows'"):
        Dataset.range(3).elements().shard(2, 0, by="rows")


@pytest.mark.parametrize("outer", [lambda d: d, lambda d: d.shuffle(5).batch(2).unbatch()])
def test_shards_by_files_keep_sequences_whole(outer):
    sequences = outer(Dataset.range(55).batch(5, drop_remainder=True).map(load)).elements()
    found = [row.tolist() for i in range(3) for row in sequences.shard(3, i, by="files")]
    assert sorted(found) == np.arange(55).reshape(11, 5).tolist()


def test_an_epochs_copy_has_the_order_of_its_shards_also_inside_functions():
    rows = Dataset.range(3).interleave(lambda i: Dataset.range(i * 9, i * 9 + 9).shuffle(9), 2)
    whole = rows.filter(lambda x: noise(x) > 300).elements()
    epochs = [list(whole.for_epoch(epoch)) for epoch in range(2)]
    assert epochs[0] != epochs[1] == list(whole.for_epoch(1))
    shard = whole.shard(2, 1)
    assert [list(shard), list(shard)] == [epoch[1::2] for epoch in epochs]
