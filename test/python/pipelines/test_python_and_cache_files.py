"""Pipelines of our own builder that call Python, or keep a cache in a file."""

import gc
import pickle
import shutil
import weakref
from itertools import islice

import numpy as np
import pytest

import headrace as hr
from headrace.data import Dataset

SCALAR = hr.TensorSpec("int64", ())


def test_a_generator_starts_again_in_each_epoch():
    def rows(count):
        for index in range(count):
            yield {"row": [index] * index, "name": str(index)}

    signature = {"row": hr.TensorSpec("float32", [None]), "name": hr.TensorSpec("string", ())}
    batches = (
        Dataset.from_generator(rows, signature, args=[3]).repeat(2).padded_batch(3).prefetch(1)
    )
    wanted = {"row": [[0, 0], [1, 0], [2, 2]], "name": [b"0", b"1", b"2"]}
    np.testing.assert_equal(list(batches), [wanted, wanted])


def test_an_item_that_does_not_fit_is_an_error_in_its_place():
    iterator = iter(Dataset.from_generator(lambda: [1, [2], 2.5, 4], SCALAR))
    assert next(iterator) == 1
    for cause in (r"int64\[1\] where int64\[\] is declared", "float64, but int64 is needed"):
        with pytest.raises(hr.InvalidArgumentError, match=cause):
            next(iterator)
    assert list(iterator) == [4]


@pytest.mark.parametrize("calls", [None, 3])
def test_a_numpy_function_raises_at_its_element(calls):
    def inverse(x):
        return 12 // int(x), str(x)

    def mapped(x):
        return hr.data.numpy_function(inverse, [x], [SCALAR, "string"])

    iterator = iter(Dataset.range(-1, 3).map(mapped, calls))
    assert next(iterator) == (-12, b"-1")
    with pytest.raises(hr.InvalidArgumentError, match="ZeroDivisionError"):
        next(iterator)
    assert list(iterator) == [(12, b"1"), (6, b"2")]


def test_a_pipeline_that_calls_python_says_so_and_pickles_with_its_functions():
    dataset = Dataset.range(6).map(lambda x: hr.data.numpy_function(abs, [x], SCALAR)).batch(2)
    elements = dataset.elements()
    assert [row["outside"] for row in elements.profile() if row["outside"]] == [["abs in Python"]]
    assert np.array_equal(list(elements.shard(3, 1)), [[2, 3]])
    for pipeline in (dataset, elements):
        assert np.array_equal(list(pickle.loads(pickle.dumps(pipeline))), [[0, 1], [2, 3], [4, 5]])
    gc.collect()
    assert len(list(dataset.elements(passes="none"))) == 3


def test_a_function_lasts_just_as_long_as_its_readers():
    class Numbers:
        def __call__(self):
            return range(5)

    numbers = Numbers()
    alive = weakref.ref(numbers)
    iterator = iter(Dataset.from_generator(numbers, SCALAR).batch(2))
    del numbers
    gc.collect()
    assert len(list(iterator)) == 3
    del iterator
    gc.collect()
    assert alive() is None


def rows(count=5):
    table = {"text": ["a" * i for i in range(count)], "flag": np.arange(count) % 2 == 0}
    return Dataset.from_tensor_slices(table).enumerate().map(lambda i, row: (hr.data.range(i), row))


def test_a_cache_file_is_whole_or_absent(tmp_path):
    name = tmp_path / "rows"
    assert len(list(islice(rows().cache(name), 3))) == 3
    gc.collect()
    assert not list(tmp_path.iterdir())
    np.testing.assert_equal(list(rows().cache(name).repeat(2)), list(rows().repeat(2)))
    assert [file.name for file in tmp_path.iterdir()] == ["rows.headrace-cache"]
    np.testing.assert_equal(list(rows(2).cache(name)), list(rows()))


def test_a_cache_file_of_version_1_is_read(root, tmp_path):
    shutil.copy(root / "test/data/cache_1/rows.headrace-cache", tmp_path)
    np.testing.assert_equal(list(rows(1).cache(tmp_path / "rows")), list(rows()))


def test_a_bad_cache_file_is_named(tmp_path):
    name, file = tmp_path / "rows", tmp_path / "rows.headrace-cache"
    list(rows().cache(name))
    with pytest.raises(hr.InvalidArgumentError, match="filled by another pipeline"):
        list(Dataset.range(3).cache(name))
    whole = file.read_bytes()
    for place in range(17, len(whole), 7):
        for damaged in (whole[:place], whole[:place] + b"\xfe" + whole[place + 1 :]):
            file.write_bytes(damaged)
            with pytest.raises(hr.IoError, match=r"rows\.headrace-cache: it is damaged"):
                list(rows().cache(name))
    with pytest.raises(hr.IoError, match=r"cannot write the cache .*No such file"):
        list(rows().cache(tmp_path / "absent" / "rows"))
