"""What the builder does that TensorFlow's recorded results do not show."""

import pickle

import numpy as np
import pytest

import headrace as hr

data = hr.data
Dataset = data.Dataset


@pytest.fixture(params=["none", "default"])
def read(request):
    return lambda dataset: [np.asarray(x).tolist() for x in dataset.elements(passes=request.param)]


def test_a_later_predicate_never_sees_what_an_earlier_one_rejected(read):
    assert read(Dataset.range(4).filter(lambda x: x > 0).filter(lambda x: 6 // x > 2)) == [1, 2]


def test_both_consumers_of_a_filter_see_their_own_elements(read):
    shared = Dataset.range(7).filter(lambda x: x > 1)
    even = shared.filter(lambda x: x % 2 == 0)
    assert read(Dataset.zip(even, shared)) == [[2, 2], [4, 3], [6, 4]]


def test_no_repeats_of_a_shuffle_are_empty(read):
    assert read(Dataset.range(4).shuffle(4).repeat(0)) == []


def test_a_failed_batch_loses_its_contents_and_resumes_at_the_next_element(read):
    dataset = Dataset.range(6).map(lambda x: 12 // (x - 1)).batch(3).ignore_errors()
    assert read(dataset) == [[12, 6, 4], [3]]


def test_the_last_batch_may_be_short_so_its_size_is_not_static(read):
    dataset = Dataset.range(5).map(lambda x: x + 0).batch(2)
    assert read(dataset) == [[0, 1], [2, 3], [4]]
    assert read(dataset.map(lambda x: hr.op("Shape", x))) == [[2], [2], [1]]
    assert dataset.make_iterator()[1].shape == (None,)


def test_a_seed_gives_the_order_that_it_does_in_tensorflow(read):
    assert read(Dataset.range(6).shuffle(4, seed=7)) == [0, 4, 2, 3, 5, 1]


def test_a_shuffle_without_a_seed_differs_each_time():
    dataset = Dataset.range(100).shuffle(100)
    first, second = list(dataset), list(dataset)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(100))


def test_a_fed_pipeline_joins_one_of_another_graph():
    graph = hr.Graph()
    rows = Dataset.from_tensor_slices(graph.placeholder("rows", "int32", [None]))
    squares = Dataset.range(9).flat_map(lambda x: Dataset.from_tensors(x).map(lambda y: x * y))
    elements = Dataset.zip(squares, rows.enumerate(1)).elements({"rows": [7, 8, 9]})
    wanted = [(0, (1, 7)), (1, (2, 8)), (4, (3, 9))]
    assert list(elements) == list(pickle.loads(pickle.dumps(elements))) == wanted
    assert list(elements.shard(2, 1)) == wanted[1::2]

    other = Dataset.from_tensor_slices(hr.Graph().placeholder("other", "int32", [None]))
    with pytest.raises(ValueError, match=r"'other'.*another Graph"):
        rows.concatenate(other)


def test_options_turn_a_pass_off_and_survive_pickling():
    def filters_left(dataset):
        start, _ = pickle.loads(pickle.dumps(dataset)).make_iterator()
        graph = hr.Graph._wrap(start._handle.scope)
        optimized = hr.optimize(graph, "default,-vectorize", targets=start)
        return optimized.op_counts["FilterDataset"]

    dataset = Dataset.range(9).filter(lambda x: x > 1).filter(lambda x: x < 5)
    assert filters_left(dataset.with_options(filter_fusion=False)) == 2
    assert filters_left(dataset.with_options(filter_fusion=True)) == 0


def test_cond_works_outside_a_pipeline():
    graph = hr.Graph()
    x = graph.placeholder("x", "int32", [])
    ratio, sign = data.cond(x != 0, lambda: [6 // x, 1], lambda: [x, 0])
    session = hr.Session(graph)
    assert [session.run([ratio, sign], {x: value}) for value in (0, 2)] == [[0, 0], [3, 1]]


def in_map(function):
    return lambda dataset: dataset.map(function)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda d: d.batch(0), "must be positive, not 0"),
        (lambda d: d.shard(2, 2), "no shard 2 of 2"),
        (lambda d: d.elements().shard(0, 0), "no shard 0 of 0"),
        (lambda d: d.unbatch(), "scalar cannot be sliced"),
        (lambda d: d.take(1.5), "float64, but int64 is needed"),
        (lambda d: d.concatenate(Dataset.from_tensors(1.0)), r"\['int64'\] and \['float32'\]"),
        (lambda d: d.concatenate(d.enumerate()), r"a tensor and \(tensor, tensor\)"),
        (lambda d: d.padded_batch(2, [3]), r"\(\) cannot be padded to \(3,\)"),
        (lambda d: d.enumerate().padded_batch(2, {"a": []}), "padded_shapes has"),
        (lambda d: d.flat_map(lambda x: x), "must be an hr.data.Dataset, not Value"),
        (lambda d: Dataset.zip(d, 3), "must be an hr.data.Dataset, not int"),
        (lambda d: d.with_options(filter_fusoin=True), "filter_fusion"),
        (in_map(lambda x: None), "at least one component"),
        (in_map(lambda x: data.cond(x, lambda: x, lambda: x)), "scalar bool"),
        (in_map(lambda x: data.cond(x > 0, lambda: x, lambda: 0.5)), "int64 and float32"),
        (in_map(lambda x: data.cond(x > 0, lambda: x, lambda: (x,))), "differ in structure"),
        (
            in_map(lambda x: data.parse_example("", {"a": data.FixedLenFeature([2], int, [1])})),
            "'a' has shape",
        ),
    ],
)
def test_a_mistake_is_named_when_it_is_made(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake(Dataset.range(3))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(hr.Error, match="absent"):
        list(data.TextLineDataset(tmp_path / "absent"))
