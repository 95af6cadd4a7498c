"""The list of guide pipelines, and how their elements are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

Build = Callable[[int | None], Any]  # from `num_parallel_calls` to a dataset
Prepare = Callable[[Path], Build]  # writes its input files into that folder


def _arrays_of(leaf: Any) -> list[Any]:
    if hasattr(leaf, "dense_shape"):
        return [np.asarray(part) for part in (leaf.indices, leaf.values, leaf.dense_shape)]
    array = np.asarray(leaf)
    is_ragged = array.dtype == object and array.size and isinstance(array.flat[0], np.ndarray)
    return [part for row in array for part in _arrays_of(row)] if is_ragged else [array]


def seeded(build: Build) -> Any:
    tf.keras.utils.set_random_seed(7)
    return build(None)


@dataclass(frozen=True)
class Guide:
    prepare: Prepare
    tolerance: float  # for floats, both relative and absolute

    def check(self, ours: Any, dataset: Any, most: int) -> None:
        got, wanted = list(islice(ours, most)), list(islice(dataset.as_numpy_iterator(), most))
        assert wanted, "the pipeline is empty"
        for leaves in zip(tf.nest.flatten(got), tf.nest.flatten(wanted), strict=True):
            for a, b in zip(*map(_arrays_of, leaves), strict=True):
                if b.dtype.kind in "fc":
                    np.testing.assert_allclose(a, b, self.tolerance, self.tolerance, strict=True)
                else:
                    np.testing.assert_array_equal(a, b, strict=True)


GUIDES: dict[str, Guide] = {}


def guide(name: str, tolerance: float = 0) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        GUIDES[name] = Guide(prepare, tolerance)
        return prepare

    return register
