"""Rare graphs on which a rewrite must give the result, or the error, that `none` gives."""

import numpy as np
import pytest

import headrace as hr

pytestmark = pytest.mark.parametrize("passes", ["none", "default"])


def test_a_transpose_checks_an_unknown_rank_before_a_broadcast(passes):
    graph = hr.Graph()
    swap = np.array([1, 0], np.int32)
    turned = hr.op("Transpose", graph.placeholder("x", "float32"), swap)
    total = hr.op("AddV2", turned, np.ones((3, 2), np.float32))
    hr.op("Transpose", total, swap, name="y")
    session = hr.Session(graph, passes)
    assert session.run("y", {"x": np.ones((2, 3), np.float32)}).tolist() == [[2] * 3] * 2
    with pytest.raises(hr.InvalidArgumentError):
        session.run("y", {"x": np.ones(3, np.float32)})


def test_a_lenient_comparison_after_a_1d_convolution_may_give_a_scalar(passes):
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [1, 1, 4, 2])
    weights = np.ones((1, 1, 2, 3), np.float32)
    row = hr.op("Conv2D", x, weights, strides=[1, 1, 1, 1], padding="VALID")
    other = graph.placeholder("other", "float32", [None])
    squeezed = hr.op("Squeeze", row, squeeze_dims=[1])
    hr.op("Equal", squeezed, other, incompatible_shape_error=False, name="y")
    feeds = {"x": np.ones((1, 1, 4, 2), np.float32), "other": np.ones(5, np.float32)}
    assert hr.Session(graph, passes).run("y", feeds).tolist() is False


@pytest.mark.parametrize("calls", [[0], [2, 0]])
def test_a_map_that_gives_up_its_threads_still_checks_their_number(passes, calls):
    dataset = hr.data.Dataset.range(4)
    for count in calls:
        dataset = dataset.map(lambda x: x * 2, num_parallel_calls=count)
    with pytest.raises(hr.InvalidArgumentError, match="num_parallel_calls"):
        list(dataset.elements(passes=passes))


def test_a_shard_whose_round_overflows_is_refused(passes):
    types = "output_types=[int64] output_shapes=[<>]"
    text = f"""headrace 1
zero = Const() value=int64<>[0]
one = Const() value=int64<>[1]
four = Const() value=int64<>[4]
rows = RangeDataset(zero, four, one) {types}
first = TakeDataset(rows, four) {types}
shard = ShardDataset(first, four, zero) {types} _deals=[{2**62},0,1,1]
"""
    graph = hr.Graph.from_text(text)
    with pytest.raises(hr.InvalidArgumentError):
        list(hr.data.from_graph(graph, "shard", passes=passes))


@pytest.mark.parametrize("is_self_attention", [True, False])
def test_attention_by_einsum_with_open_sizes_does_not_broadcast(passes, is_self_attention):
    graph = hr.Graph()
    queries = graph.placeholder("queries", "float32", [None, None, 8])
    others = graph.placeholder("others", "float32", [None, None, 8])
    keys = queries * 2 if is_self_attention else others
    scores = hr.op("Softmax", hr.op("Einsum", queries, keys, equation="bqd,bkd->bqk") * 0.5)
    hr.op("Einsum", scores, keys, equation="bqk,bkd->bqd", name="y")
    fused = hr.optimize(graph, passes).op_counts
    assert ("_Attention" in fused) == (is_self_attention and passes == "default")
    values = np.random.default_rng(0).normal(size=(3, 5, 8)).astype(np.float32)
    feeds = {"queries": values, "others": values[::-1]}
    session = hr.Session(graph, passes)
    wanted = hr.Session(graph, "none").run("y", feeds)
    np.testing.assert_array_equal(session.run("y", feeds), wanted)
    if not is_self_attention:
        with pytest.raises(hr.InvalidArgumentError):
            session.run("y", {"queries": values, "others": values[:1]})
