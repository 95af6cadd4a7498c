"""Writes a fixture of the current format of iterator states. Those of released formats stay."""

import pickle
from itertools import islice
from pathlib import Path

import numpy as np

import headrace as hr

FOLDER = Path(__file__).parent / "state_1"
Dataset = hr.data.Dataset


def _noise(x, **seeds):
    return hr.op("RandomUniformInt", hr.op("Shape", x), np.int64(0), np.int64(1000), **seeds)


def built():
    rows = Dataset.range(12).shuffle(12).cache().shuffle(5, seed=3)
    rows = rows.interleave(lambda x: Dataset.range(x, x + 3).shuffle(3), 2, num_parallel_calls=2)
    rows = rows.map(lambda x: x * 1000 + _noise(x), 2).map(lambda x: x + _noise(x, seed=1, seed2=2))
    return rows.batch(4).repeat(3).prefetch(2).elements()


def from_tensorflow():
    return hr.data.from_graph(hr.load(FOLDER.parent / "stages" / "sample_to_an_end.pb"))


PIPELINES = {
    "built": built,
    "shard": lambda: built().shard(2, 1),
    "from_tensorflow": from_tensorflow,
}

if __name__ == "__main__":
    FOLDER.mkdir()
    for name, make in PIPELINES.items():
        iterator = iter(make())
        list(islice(iterator, 5 if name == "from_tensorflow" else 10))
        state = iterator.get_state()
        rest = [np.asarray(element).tolist() for element in iterator]
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps((state, rest), protocol=4))
