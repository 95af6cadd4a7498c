"""Sparse and ragged elements against TensorFlow's recorded ones."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import array_json
import headrace as hr

FOLDER = Path(array_json.__file__).with_name("sparse")
RECORDED = json.loads((FOLDER / "recorded.json").read_text())


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_pipeline_and_its_pickled_copy(name, passes):
    elements = hr.data.from_graph(hr.load(FOLDER / f"{name}.pb"), passes=passes)
    copy = pickle.loads(pickle.dumps(elements))
    for reader in (elements, copy):
        assert [array_json.as_json(element) for element in reader] == RECORDED[name]


def sparse_element(indices, values, shape):
    graph = hr.Graph()
    packed = graph.op(
        "SerializeSparse", np.int64(indices), values, np.int64(shape), out_type="variant"
    )
    return next(iter(hr.data.from_graph(graph, graph.op("TensorDataset", packed))))


def test_sparse_strings_are_padded_with_empty_ones():
    assert sparse_element([[1]], np.array([b"a"], object), [3]).tolist() == [b"", b"a", b""]


def test_a_wide_sparse_element():
    dense = sparse_element([[0, 5], [1, 999_999]], np.float32([2, 3]), [2, 10**6])
    assert (dense[0, 5], dense[1, -1], dense.sum()) == (2, 3, 5)


def test_an_index_outside_the_shape_is_an_error():
    with pytest.raises(hr.InvalidArgumentError, match=r"\[3\], which is outside the shape \[3\]"):
        sparse_element([[3]], np.float32([1]), [3])


def test_slices_of_a_sparse_tensor_as_plain_tensors():
    graph = hr.Graph()
    parts = np.int64([[0, 1], [2, 0]]), np.int32([7, 8]), np.int64([3, 2])
    rows = hr.data.from_graph(graph, graph.op("SparseTensorSliceDataset", *parts))
    assert [[part.tolist() for part in row] for row in rows] == [
        [[[1]], [7], [2]],
        [[], [], [2]],
        [[[0]], [8], [2]],
    ]
