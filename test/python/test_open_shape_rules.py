"""What an op's rules say of partly known shapes holds in every run."""

import numpy as np
import pytest

import headrace as hr

pytestmark = pytest.mark.parametrize("passes", ["none", "default"])


def test_a_tiles_multiples_are_not_its_sizes(passes):
    graph = hr.Graph()
    x = graph.placeholder("x")
    n = graph.placeholder("n", "int32", [])
    y = hr.op("Tile", x, hr.op("Pack", graph.constant(2, "int32"), n))
    assert y.shape == (None, None)
    rows = hr.op("StridedSlice", hr.op("Shape", y), *np.int32([[0], [1], [1]]), shrink_axis_mask=1)
    assert hr.Session(graph, passes).run(rows, {x: np.ones((3, 1), "float32"), n: 4}) == 6


def test_three_scalar_elements_are_no_vector_to_cross(passes):
    x = hr.Graph().placeholder("x")
    crossed = hr.data.Dataset.from_tensor_slices(x).map(lambda row: hr.op("Cross", row, row))
    with pytest.raises(hr.InvalidArgumentError, match="at least rank 1"):
        next(iter(crossed.elements({"x": np.ones(3, "float32")}, passes)))
