"""Skipped unless TensorFlow is installed; `make test-tensorflow` runs them."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("tensorflow"), reason="TensorFlow is not installed"
)

BOTH_RUN = """
with tf.Graph().as_default() as graph:
    tf.floor(tf.constant([1.5]), name="y")
assert tf.compat.v1.Session(graph=graph).run("y:0") == [1]
assert hr.Session(hr.load(graph.as_graph_def())).run("y:0") == [1]
assert hr.Session(hr.load(hr.load(graph.as_graph_def()).to_graph_def())).run("y:0") == [1]
"""


@pytest.mark.parametrize(
    "imports", ["tensorflow as tf, headrace as hr", "headrace as hr, tensorflow as tf"]
)
def test_both_run_in_one_process(imports):
    subprocess.run([sys.executable, "-c", f"import {imports}\n{BOTH_RUN}"], check=True)


def test_from_tf_yields_what_tensorflow_does():
    import tensorflow as tf

    dataset = tf.data.Dataset.range(9).filter(lambda x: x % 2 == 0)
    dataset = dataset.map(lambda x: {"x": x, "more": (x * x, "text")}).batch(2)
    np.testing.assert_equal(list(hr.data.from_tf(dataset)), list(dataset.as_numpy_iterator()))


@pytest.mark.parametrize(
    ("path", "init", "fetch", "feeds"),
    [
        ("examples/classifier.hr", [], "label:0", {"x:0": np.eye(4, dtype=np.float32)}),
        ("test/data/variables.pb", ["init"], "ref_step:0", {}),
        ("test/data/iterators.pb", [], "one_shot:0", {}),
    ],
)
def test_tensorflow_runs_what_we_export(root, path, init, fetch, feeds):
    import tensorflow as tf

    graph = hr.optimize(hr.load(root / path))
    with tf.Graph().as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph.to_graph_def()), name="")
        theirs, ours = tf.compat.v1.Session(), hr.Session(graph)
        for session in (theirs, ours):
            session.run(init)
        np.testing.assert_array_equal(ours.run(fetch, feeds), theirs.run(fetch, feeds))
