"""Skipped unless TensorFlow is installed; `make test-tensorflow` runs them."""

import importlib.util
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import headrace as hr
import pipeline_cases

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


@pytest.fixture
def recorder(monkeypatch):
    import record_pipelines

    monkeypatch.chdir(pipeline_cases.FOLDER)
    return record_pipelines


@pytest.mark.parametrize("name", sorted(x.stem for x in pipeline_cases.FOLDER.glob("*.pb")))
def test_from_tf_keeps_structure_errors_and_the_order_of_each_epoch(recorder, name):
    dataset = recorder.all_cases()[name]()
    elements = hr.data.from_tf(dataset)
    copy = pickle.loads(pickle.dumps(elements))
    wanted = recorder.tensorflow_outcomes(dataset)
    assert pipeline_cases.epochs(elements.__iter__, hr.Error) == wanted
    assert pipeline_cases.epochs(copy.__iter__, hr.Error) == wanted


@pytest.mark.parametrize(
    "name", ["cond_captures", "shuffle", "padded_batch_given", "interleave", "csv", "parse_example"]
)
def test_tensorflow_runs_what_our_builder_makes(recorder, name):
    import tensorflow as tf

    ours = pipeline_cases.cases(SimpleNamespace(**vars(hr.data), string="string"))[name]()
    start, element = ours.make_iterator()
    fetches = [value.name for value in tf.nest.flatten(element)]
    with tf.Graph().as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(ours.graph.to_graph_def()), name="")
        session = tf.compat.v1.Session()
        session.run(start.name)
        np.testing.assert_equal(session.run(fetches), tf.nest.flatten(next(iter(ours))))


def test_from_tf_shards():
    import tensorflow as tf

    dataset = tf.data.Dataset.range(9).map(lambda x: {"x": x, "none": None})
    wanted = list(dataset.shard(4, 1).as_numpy_iterator())
    assert list(hr.data.from_tf(dataset).shard(4, 1)) == wanted


def test_from_tf_mixes_python_variables_tables_and_ragged_values():
    import tensorflow as tf

    variable = tf.Variable(3, dtype=tf.int64)
    keys = tf.constant([1], tf.int64)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, keys), 0)
    dataset = tf.data.Dataset.from_generator(
        lambda: [1], output_signature=tf.TensorSpec([], tf.int64)
    )
    dataset = dataset.map(lambda x: table.lookup(x + variable - 3))
    dataset = dataset.map(lambda x: (tf.py_function(abs, [x], tf.int64), tf.ragged.range(x)))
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
