"""TensorFlow loads what we save, and goes on from there as we do."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
v1 = tf.compat.v1

MODELS = Path(__file__).parents[1] / "data" / "saved_models"
CORPUS = Path(os.environ.get("HEADRACE_CORPUS", "absent"))
X = np.float32([[1, 2], [3, 4]])


def grown(graph):
    """With a node that the source's files lack, so that the graph itself has to be written."""
    graph.constant(0, name="new")
    return graph


both_ways = pytest.mark.parametrize("prepare", [lambda graph: graph, grown], ids=["kept", "grown"])


def in_tensorflow(folder, signature="serving_default", **inputs):
    return call(tf.saved_model.load(str(folder)), signature, **inputs)


def call(loaded, signature, **inputs):
    outputs = loaded.signatures[signature](**{k: tf.constant(v) for k, v in inputs.items()})
    return {name: value.numpy() for name, value in outputs.items() if value is not None}


def in_tensorflow_1(folder, fetches, feeds=None):
    with v1.Session(graph=tf.Graph()) as session:
        v1.saved_model.load(session, ["serve"], str(folder))
        return session.run(fetches, feeds)


def assert_close(found, wanted):
    assert found.keys() == wanted.keys()
    for name, value in wanted.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[name], value, 1e-4, 1e-6, err_msg=name)
        else:
            assert np.asarray(found[name]).tolist() == np.asarray(value).tolist(), name


class Trainer(tf.Module):
    def __init__(self):
        self.net = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
        self.optimizer = keras.optimizers.Adam(0.1)
        self.optimizer.build(self.net.trainable_variables)
        self.generator = tf.random.Generator.from_seed(1)
        self.log = tf.Variable(["", "a"])
        self.flag = tf.Variable(True)
        self.small = tf.Variable(1, dtype=tf.bfloat16)
        self.history = tf.Variable([0.0], shape=[None])

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def serve(self, x):
        return {"y": self.net(x)}

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def train(self, x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self.net(x) - self.generator.uniform([])) ** 2)
        weights = self.net.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return {
            "loss": loss,
            "log": self.log.assign(self.log + "."),
            "flag": self.flag.assign(~self.flag),
            "small": tf.cast(self.small.assign_add(1), tf.float32),
            "history": self.history.assign(tf.concat([self.history, [loss]], 0)),
        }


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trainer")
    model = Trainer()
    tf.saved_model.save(model, folder, {"serving_default": model.serve, "train": model.train})
    return folder


@both_ways
@pytest.mark.parametrize("passes", ["none", "default"])
def test_training_goes_on_in_both(trainer, tmp_path, prepare, passes):
    session = hr.Session(prepare(hr.load(trainer)), passes)
    for _ in range(3):
        session.run_signature("train", x=X)
    session.save(tmp_path)
    loaded, again = tf.saved_model.load(tmp_path), hr.Session(hr.load(tmp_path))
    original = Trainer()
    tf.train.Checkpoint(original).restore(str(tmp_path / "variables/variables")).expect_partial()
    assert_close(original.serve(X), session.run_signature(x=X))
    for _ in range(2):
        wanted = session.run_signature("train", x=X)
        assert_close(call(loaded, "train", x=X), wanted)
        assert_close(again.run_signature("train", x=X), wanted)
        assert_close({k: v.numpy() for k, v in original.train(X).items()}, wanted)
    assert {
        *tf.train.load_checkpoint(str(tmp_path / "variables/variables")).get_variable_to_shape_map()
    } == {
        *tf.train.load_checkpoint(str(trainer / "variables/variables")).get_variable_to_shape_map()
    }


def test_an_unchanged_graph_keeps_its_objects(trainer, tmp_path):
    session = hr.Session(hr.load(trainer))
    session.run_signature("train", x=X)
    session.save(tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert loaded.log.numpy().tolist() == [b".", b"a."]
    assert_close(loaded.serve(X), session.run_signature(x=X))


@pytest.mark.parametrize("passes", ["none", "default", "freeze,fast"])
def test_opt_keeps_every_signature(trainer, tmp_path, headrace, passes):
    headrace("opt", trainer, "--passes", passes, "-o", tmp_path)
    before, after = tf.saved_model.load(trainer), tf.saved_model.load(tmp_path)
    for signature in ("train", "serving_default", "train", "serving_default"):
        assert_close(call(after, signature, x=X), call(before, signature, x=X))


def test_keras_takes_it_as_a_layer(tmp_path):
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input([2]), layers.Dense(3, "relu"), layers.BatchNormalization()]
    )
    model.export(tmp_path / "model", verbose=False)
    graph = hr.load(tmp_path / "model")
    hr.Session(graph).save(tmp_path / "kept")
    hr.optimize(graph).save(tmp_path / "optimized")
    np.testing.assert_allclose(layers.TFSMLayer(str(tmp_path / "kept"))(X), model(X), 1e-5)
    layer = layers.TFSMLayer(str(tmp_path / "optimized"), "serving_default")
    np.testing.assert_allclose(layer(tf.constant(X))["output_0"], model(X), 1e-5)


class Tables(tf.Module):
    def __init__(self, vocabulary):
        lookup = tf.lookup
        self.vocabulary = tf.saved_model.Asset(str(vocabulary))
        lines = lookup.TextFileInitializer(self.vocabulary, tf.string, -2, tf.int64, -1)
        self.ids = lookup.StaticHashTable(lines, -1)
        self.counts = lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
        dense = lookup.experimental.DenseHashTable
        self.by_word = dense(tf.string, tf.int64, 0, "", "$")
        self.by_pair = dense(tf.int64, tf.int64, 0, [-5, -5], [-6, -6])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def count(self, words):
        pairs = tf.stack([self.ids[words], tf.strings.to_hash_bucket_fast(words, 10**9)], 1)
        outputs = {"ids": self.ids[words], "text": tf.io.read_file(self.vocabulary)}
        for name, keys in {"counts": words, "by_word": words, "by_pair": pairs}.items():
            table = getattr(self, name)
            outputs[name] = table.lookup(keys) + 1
            table.insert(keys, outputs[name])
        return outputs


@pytest.mark.parametrize(
    "prepare",
    [lambda graph: graph, grown, lambda graph: hr.optimize(graph, "freeze,default")],
    ids=["kept", "grown", "optimized"],
)
def test_tables_and_assets_outlive_their_source(tmp_path, prepare):
    (tmp_path / "vocabulary.txt").write_text("w1\nw2\n")
    model = Tables(tmp_path / "vocabulary.txt")
    tf.saved_model.save(model, tmp_path / "source", model.count)
    words = [f"w{index}".encode() for index in range(40)]
    session = hr.Session(prepare(hr.load(tmp_path / "source")))
    session.run_signature(words=words[:30])
    session.save(tmp_path / "saved")
    wanted = session.run_signature(words=words)
    shutil.rmtree(tmp_path / "source")
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    assert_close(in_tensorflow(moved, words=words), wanted)
    assert_close(hr.Session(hr.load(moved)).run_signature(words=words), wanted)


@both_ways
@pytest.mark.parametrize(
    ("name", "signature", "inputs"),
    [
        ("checkpoint_forms", "all", {}),
        ("hub_module", "default", {}),
        ("init_op", "scale", {"values": [1.0]}),
        ("init_op", "look_up", {"word": b"a"}),
    ],
)
def test_models_of_tensorflow_1(tmp_path, prepare, name, signature, inputs):
    session = hr.Session(prepare(hr.load(MODELS / name)))
    session.save(tmp_path)
    wanted = session.run_signature(signature, **inputs)
    assert_close(in_tensorflow(tmp_path, signature, **inputs), wanted)
    assert_close(hr.Session(hr.load(tmp_path)).run_signature(signature, **inputs), wanted)


def built_graph():
    graph = hr.Graph()
    x = graph.placeholder("x y", "float32", [None])
    start = {"dtype": "float32", "shape": [], "_initial_value": np.float32(2)}
    scale = graph.op("VarHandleOp", name="scale", **start)
    unit = graph.op("VarHandleOp", name="unit", **{**start, "_initial_value": np.float32(1)})
    shift = graph.op("VariableV2", name="shift", **start)
    graph.op("AssignAdd", shift, hr.op("ReadVariableOp", unit, dtype="float32"), name="step")
    graph.op("AddV2", x * hr.op("ReadVariableOp", scale, dtype="float32"), shift, name="y")
    return graph


def test_a_graph_without_signatures_gets_one(tmp_path):
    session = hr.Session(built_graph())
    session.run("step")
    session.save(tmp_path)
    assert_close(in_tensorflow(tmp_path, **{"x y": [1.0]}), {"y": [5.0]})
    assert in_tensorflow_1(tmp_path, "step:0") == 4
    assert tf.train.load_variable(str(tmp_path / "variables/variables"), "shift") == 3


def test_tensorflow_saves_it_again(tmp_path):
    built_graph().save(tmp_path / "ours")
    with v1.Session(graph=tf.Graph()) as session:
        meta_graph = v1.saved_model.load(session, ["serve"], str(tmp_path / "ours"))
        session.run("step:0")
        for saver in (v1.train.Saver(), v1.train.Saver(saver_def=meta_graph.saver_def)):
            prefix = saver.save(session, str(tmp_path / "theirs"), write_meta_graph=False)
            assert tf.train.load_variable(prefix, "shift") == 3


def test_a_graph_def_starts_its_own_variables():
    for name, fetch, feeds in [
        ("functions", "calls", {"x": X}),
        ("checkpoint_forms", "words", {}),
        ("checkpoint_forms", "rows", {}),
    ]:
        graph = hr.load(MODELS / name)
        signature, ours = graph.signature(), hr.Session(graph)
        tensor = signature.outputs[fetch]
        fed = {signature.inputs[key].name: value for key, value in feeds.items()}
        with v1.Session(graph=tf.Graph()) as session:
            tf.import_graph_def(v1.GraphDef.FromString(graph.to_graph_def()), name="")
            for _ in range(2):
                found = session.run(tensor.name, fed)
                assert found.tolist() == ours.run(tensor, fed).tolist()


def test_a_graph_def_runs_in_a_tf_function(trainer):
    graph = hr.optimize(hr.load(trainer))
    graph_def = v1.GraphDef.FromString(graph.to_graph_def())
    wrapped = v1.wrap_function(lambda: tf.import_graph_def(graph_def, name=""), [])
    (x,), (y,) = (entries.values() for entries in graph.signature())
    found = wrapped.prune(x.name, y.name)(tf.constant(X))
    assert_close({"y": found}, in_tensorflow(trainer, x=X))


@both_ways
@pytest.mark.parametrize(
    "folder", sorted({*CORPUS.glob("sm_*"), *CORPUS.glob("*_train")}), ids=lambda path: path.name
)
def test_public_models_take_the_same_next_step(folder, tmp_path, prepare):
    case = json.loads((folder / "case.json").read_text())

    def arrays(key):
        return {name: np.load(folder / file) for name, file in case.get(key, {}).items()}

    feeds, fetches = arrays("feeds"), list(case["fetches"])
    session = hr.Session(prepare(hr.load(folder / case["graph"], case.get("tags", ()))))
    for init in case["init"]:
        session.run(targets=init, feeds=arrays("init_feeds"))
    session.run(fetches, feeds)
    session.save(tmp_path)
    ours = hr.Session(hr.load(tmp_path)).run(fetches, feeds)
    theirs = in_tensorflow_1(tmp_path, fetches, feeds)
    for index, wanted in enumerate(session.run(fetches, feeds)):
        np.testing.assert_array_equal(ours[index], wanted)
        np.testing.assert_allclose(theirs[index], wanted, 1e-3, 1e-4)
    tf.saved_model.load(str(tmp_path))
