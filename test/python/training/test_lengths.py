"""Lengths, cardinalities and element specs."""

import pickle

import numpy as np
import pytest

import headrace as hr
from headrace.data import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset


@pytest.mark.parametrize("passes", ["none", "default"])
def test_cardinalities(passes):
    ten = Dataset.range(10)
    for dataset, count in [
        (ten.shuffle(3).map(lambda x: x + 1).batch(4).prefetch(1), 3),
        (ten.batch(4, drop_remainder=True).unbatch().repeat(2), 16),
        (ten.batch(4).unbatch(), UNKNOWN_CARDINALITY),
        (ten.filter(lambda x: True), UNKNOWN_CARDINALITY),
        (ten.repeat().batch(4).unbatch(), INFINITE_CARDINALITY),
        (ten.repeat().interleave(Dataset.range, 2, 1, 2), INFINITE_CARDINALITY),
        (ten.repeat().take(12).shard(5, 1), 3),
    ]:
        assert dataset.elements(passes=passes).cardinality() == dataset.cardinality() == count


def test_only_a_known_count_is_a_length_but_all_pipelines_are_true():
    assert len(Dataset.range(0)) == 0
    assert len(Dataset.range(10).elements().shard(3, 0)) == 4
    unknown, endless = Dataset.range(4).filter(lambda x: x > 1), Dataset.range(4).repeat()
    for dataset, reason in ((unknown, "unknown"), (endless, "infinite")):
        with pytest.raises(TypeError, match=reason):
            len(dataset)
    assert list(unknown) == list(unknown.elements()) == [2, 3]
    assert all([unknown, endless, endless.elements(), Dataset.range(0).elements()])


def test_asking_for_the_length_draws_no_order():
    asked, other = (Dataset.range(9).shuffle(9, seed=1).filter(lambda x: True) for _ in range(2))
    asked.cardinality()
    assert [x for x in asked] == [x for x in other]


def test_a_fed_length():
    count = hr.Graph().placeholder("count", "int64", [])
    assert len(Dataset.range(count).batch(2).elements({count: 7})) == 4


def test_element_specs(root):
    dataset = Dataset.from_tensor_slices(({"x": np.zeros((5, 3), np.float32)}, [b"a"] * 5)).batch(2)
    spec = {"x": hr.TensorSpec("float32", (None, 3))}, hr.TensorSpec("string", (None,))
    shard = pickle.loads(pickle.dumps(dataset.elements().shard(2, 0)))
    assert dataset.element_spec == shard.element_spec == spec
    assert Dataset.from_generator(list, spec).element_spec == spec
    loaded = hr.data.from_graph(hr.load(root / "test/data/sparse/ragged_batch.pb"))
    assert (len(loaded), loaded.element_spec.dtype) == (3, "variant")
