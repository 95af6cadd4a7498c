"""Outputs that are stored past the caches, and models that are loaded in little memory."""

import subprocess
import sys

import numpy as np
import pytest

import headrace as hr

ROWS, COLS = 17_001, 501  # over 32 MiB in float32, in rows that start anywhere in a cache line

FORMULAS = {
    "unary": lambda ops, x, row: [ops["floor"](x)],
    "row": lambda ops, x, row: [x + row],
    "chain": lambda ops, x, row: [(x + row) * x - row],
    "two results": lambda ops, x, row: [x * x, x * x + row],
    "by rows": lambda ops, x, row: [x - ops["max"](x), (x - ops["max"](x)) * row],
}
IN_NUMPY = {"floor": np.floor, "max": lambda x: x.max(-1, keepdims=True)}
IN_HEADRACE = {
    "floor": lambda x: hr.op("Floor", x),
    "max": lambda x: hr.op("Max", x, np.int32(-1), keep_dims=True),
}


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
@pytest.mark.parametrize(("dtype", "shape"), [("f4", (ROWS, COLS)), ("f8", (ROWS * 40, 7))])
def test_an_output_past_the_cache_is_whole(formula, passes, dtype, shape):
    array = np.random.default_rng(0).random(shape, dtype) * 9
    graph = hr.Graph()
    x = graph.placeholder("x", array.dtype, shape)
    outputs = formula(IN_HEADRACE, x, graph.constant(array[1]))
    got = hr.Session(graph, passes, intra_op_threads=3).run(outputs, {x: array})
    for ours, theirs in zip(got, formula(IN_NUMPY, array, array[1]), strict=True):
        assert np.array_equal(ours, theirs)


PEAK_OF_LOADING = """
import re, sys, headrace as hr
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
before = peak()
hr.load(sys.argv[1])
print(peak() - before)
"""


@pytest.mark.parametrize("name", ["model.pb", "model.onnx"])
def test_loading_holds_the_weights_once(tmp_path, name):
    rng, graph = np.random.default_rng(0), hr.Graph()
    x = graph.placeholder("x", "float32", [1, 1000])
    for _ in range(24):
        x = x @ graph.constant(rng.random((1000, 1000), "f4"))
    graph.save(tmp_path / name)
    growth = subprocess.check_output([sys.executable, "-c", PEAK_OF_LOADING, tmp_path / name])
    assert int(growth) < 1.3 * (tmp_path / name).stat().st_size
