"""Sparse and ragged idioms. Skipped unless TensorFlow is installed."""

import pickle

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow")
from sparse_cases import PIPELINES, UNPADDED, records  # noqa: E402


def assert_same(got, wanted):
    assert type(got) is type(wanted)
    if isinstance(wanted, dict):
        assert list(got) == list(wanted)
        got, wanted = list(got.values()), list(wanted.values())
    if isinstance(wanted, np.ndarray):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    if isinstance(wanted, list | tuple) or getattr(wanted, "dtype", None) == np.dtype(object):
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair)
    elif np.asarray(wanted).dtype.kind == "f":
        np.testing.assert_allclose(got, wanted, rtol=1e-6)
    else:
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("name", PIPELINES)
def test_gives_the_elements_of_tf_data(name):
    dataset = PIPELINES[name]()
    plain, copy = hr.data.from_tf(dataset, "none"), pickle.dumps(hr.data.from_tf(dataset))
    wanted = list(dataset.as_numpy_iterator())
    assert_same(list(plain), wanted)
    assert_same(list(pickle.loads(copy)), wanted)


def test_takes_over_a_cache_that_tensorflow_has_filled():
    parsed = records().map(lambda x: tf.io.parse_single_example(x, UNPADDED)).ragged_batch(2)
    dataset = parsed.shuffle(3).cache()
    wanted = list(dataset.as_numpy_iterator())
    assert_same(list(pickle.loads(pickle.dumps(hr.data.from_tf(dataset)))), wanted)
