import numpy as np
import pytest

import headrace as hr

Dataset = hr.data.Dataset


def test_the_filter_benchmark_needs_no_tensorflow():
    dataset = Dataset.from_tensors(5).repeat()
    for _ in range(10):
        dataset = dataset.filter(lambda x: x - 5 >= 0)
    assert [repr(x) for x in dataset.take(2)] == ["np.int32(5)"] * 2

    start, element = dataset.make_iterator()
    session = hr.Session(dataset.graph)
    session.run(start)
    assert session.make_callable([element])() == [5]
    optimized = hr.optimize(dataset.graph, "default,-vectorize", targets=start)
    assert optimized.op_counts["GreaterEqual"] == 1


def test_functions_are_traced_at_once_and_a_dataset_can_be_read_again():
    dataset = Dataset.range(6)
    for unwanted in (1, 4):
        dataset = dataset.filter(lambda x: x != unwanted)  # noqa: B023
    assert list(dataset) == list(dataset.elements(passes="none")) == [0, 2, 3, 5]


def test_tuples_and_dicts_keep_their_form():
    dataset = Dataset.from_tensor_slices(({"b": [1, 2, 3], "a": ["x", "y", "z"]}, [0.5, 1.5, 2.5]))
    dataset = dataset.filter(lambda row, weight: row["b"] > 1)
    [batch] = dataset.map(lambda row, weight: {"name": row["a"], "pair": (weight * 2, 7)}).batch(5)
    assert batch["name"].tolist() == [b"y", b"z"]
    assert [x.tolist() for x in batch["pair"]] == [[3, 5], [7, 7]]


def test_a_function_captures_values_of_its_graph():
    graph = hr.Graph()
    rows, limit = (
        graph.placeholder("rows", "int32", [None]),
        graph.placeholder("limit", "int32", []),
    )
    dataset = Dataset.from_tensor_slices(rows).filter(lambda x: limit > x).map(lambda x: x + limit)
    assert list(dataset.elements({rows: [1, 9, 2], limit: 3})) == [4, 5]


def test_an_error_does_not_end_the_iterator():
    iterator = iter(Dataset.range(3).map(lambda x: 12 // (x - 1)))
    assert next(iterator) == -12
    with pytest.raises(ValueError, match="division by zero"):
        next(iterator)
    assert list(iterator) == [12]


def test_a_kept_element_is_not_overwritten():
    batches = list(Dataset.range(3000).batch(1000))
    np.testing.assert_array_equal(np.concatenate(batches), np.arange(3000))


def test_mistakes_in_a_function_are_reported():
    leaked = []
    dataset = Dataset.range(3).map(lambda x: leaked.append(x) or x)
    with pytest.raises(ValueError, match="outside that function"):
        leaked[0] + 1
    with pytest.raises(ZeroDivisionError):
        dataset.map(lambda x: 1 / 0)
    with pytest.raises(ValueError, match="scalar bool, not int64"):
        dataset.filter(lambda x: x)
    assert list(dataset) == [0, 1, 2]


def test_reads_a_dataset_that_tensorflow_serialized(root):
    elements = hr.data.from_graph(hr.load(root / "test/data/captures.pb"))
    assert list(elements) == [(7, 0), (9, 1), (11, 2), (13, 3)]
