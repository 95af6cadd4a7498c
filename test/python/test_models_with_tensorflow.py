"""SavedModels and concrete functions, against TensorFlow. `make test-tensorflow` runs them."""

import functools
import itertools
from collections import Counter

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow", reason="TensorFlow is not installed")


def test_concrete_function_brings_its_captures():
    weights = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    bias = tf.constant([0.5, -0.5])
    names = tf.constant([b"a\0", b""])

    @tf.function
    def affine(x):
        return x @ weights + bias

    @tf.function
    def model(x, scale):
        return {"y": affine(x) * scale, "x": x, "class names": names, "nothing": None}

    function = model.get_concrete_function(tf.TensorSpec([None, 2]), tf.TensorSpec([]))
    graph = hr.load(function)
    assert list(graph.signature().inputs) == ["x", "scale"]
    x = np.float32([[1, 2]])
    wanted = function(tf.constant(x), tf.constant(2.0))
    for passes in ("none", "default", "freeze,fast"):
        got = hr.Session(graph, passes).run_signature(x=x, scale=2)
        assert set(got) == {"y", "x", "class names"}
        for name, value in got.items():
            np.testing.assert_array_equal(value, wanted[name].numpy())


def test_concrete_function_has_its_effects_on_a_copy_of_its_variables():
    count = tf.Variable(5)

    @tf.function
    def take():
        before = count.read_value()
        count.assign_add(1)
        return before

    session = hr.Session(hr.load(take.get_concrete_function()))
    assert [session.run("output_0") for _ in range(3)] == [5, 6, 7]
    assert count.numpy() == 5

    @tf.function
    def reset():
        count.assign(0)

    graph = hr.load(reset.get_concrete_function())
    session = hr.Session(graph)
    assert session.run_signature() == {"effects": None}
    [handle] = [node for node in graph.nodes if node.op == "VarHandleOp"]
    assert session.run(hr.op("ReadVariableOp", handle.outputs[0], dtype="int32")) == 0


def test_says_what_it_cannot_take():
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
    size = tf.function(lambda: table.size())
    with pytest.raises(TypeError, match="get_concrete_function"):
        hr.load(size)
    with pytest.raises(hr.UnimplementedError, match="a resource that is not a variable"):
        hr.load(size.get_concrete_function())


@pytest.mark.parametrize(
    "dtype",
    ["float16", "bfloat16", "float64", "int8", "uint16", "uint64", "bool", "complex64", "string"],
)
def test_restores_each_dtype(dtype, tmp_path):
    values = np.arange(6).reshape(2, 3)
    value = tf.as_string(values) if dtype == "string" else tf.cast(values, dtype)
    model = tf.Module()
    model.variables_ = [tf.Variable(value), tf.Variable(value[:0]), tf.Variable(value[1, 1])]
    read = tf.function(lambda: [variable.read_value() for variable in model.variables_])
    tf.saved_model.save(model, tmp_path, read.get_concrete_function())
    for source in (tmp_path, read.get_concrete_function()):
        got = hr.Session(hr.load(source)).run_signature()
        for index, variable in enumerate(model.variables_):
            np.testing.assert_array_equal(got[f"output_{index}"], variable.numpy())


def test_restores_thousands_of_variables(tmp_path):
    model = tf.Module()
    model.weights = [tf.Variable(i) for i in range(2000)]
    read = tf.function(lambda: tf.stack(model.weights))
    tf.saved_model.save(model, tmp_path, read.get_concrete_function())
    assert hr.Session(hr.load(tmp_path)).run_signature()["output_0"].tolist() == list(range(2000))


def test_reads_an_index_of_several_blocks(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        variables = {
            f"{i}{'k' * 10000}": v1.Variable(i, name=f"v{i}", use_resource=False) for i in range(60)
        }
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(session, ["serve"], saver=v1.train.Saver(variables))
        builder.save()
    names = [f"v{i}" for i in range(60)]
    assert hr.Session(hr.load(tmp_path / "model")).run(names) == list(range(60))


class Recurrence(tf.Module):
    def __init__(self):
        self.embedding = tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2))
        self.weights = tf.Variable([[0.5, 1.0], [-1.0, 0.25]])
        self.bias = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.int32)])
    def __call__(self, ids, steps):
        state = tf.gather(self.embedding, ids)
        for step in tf.range(steps):
            state = state @ self.weights
            for _ in tf.range(step):
                if step > 1:
                    state += self.bias
        return {"state": state}


def test_frozen_loops_and_branches_run_in_tensorflow(tmp_path):
    model = Recurrence()
    tf.saved_model.save(model, tmp_path, model.__call__)
    wanted = model([3, 1], 4)["state"].numpy()
    loaded = tf.saved_model.load(tmp_path)
    for source in (tmp_path, loaded.signatures["serving_default"]):
        for passes in ("none", "default"):
            got = hr.Session(hr.load(source), passes).run_signature(ids=[3, 1], steps=4)
            np.testing.assert_array_equal(got["state"], wanted)

    for passes in ("freeze", "freeze,default"):
        frozen = hr.optimize(hr.load(tmp_path), passes)
        assert not {"VarHandleOp", "ReadVariableOp", "ResourceGather"} & set(frozen.op_counts)
        inputs, outputs = frozen.signature()
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(frozen.to_graph_def()), name="")
            feeds = {inputs["ids"].name: [3, 1], inputs["steps"].name: 4}
            got = session.run(outputs["state"].name, feeds)
        np.testing.assert_array_equal(got, wanted)


def exported_encoder(folder, shape):
    keras = tf.keras
    keras.utils.set_random_seed(1)
    x = tokens = keras.Input(batch_shape=shape, name="tokens")
    for _ in range(2):
        attended = keras.layers.MultiHeadAttention(4, 16)(x, x)
        x = keras.layers.LayerNormalization()(x + attended)
        widened = keras.layers.Dense(128, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(64)(widened))
    model = keras.Model(tokens, x)
    model.export(folder, verbose=False, input_signature=[tf.TensorSpec(shape, name="tokens")])
    return model, hr.load(folder)


def regions_of(graph):
    """The ops of each fused region."""
    bodies = [graph.functions[node.attrs["f"]] for node in graph.nodes if node.op == "_Fused"]
    plumbing = {"_Arg", "_Retval", "Const"}
    return sorted(sorted(node.op for node in body if node.op not in plumbing) for body in bodies)


def test_an_encoder_with_open_sizes_gets_the_fusions_of_a_fixed_one(tmp_path):
    _, fixed = exported_encoder(tmp_path / "fixed", (3, 10, 64))
    model, open_sizes = exported_encoder(tmp_path / "open", (None, None, 64))
    optimized = functools.partial(hr.optimize, passes="freeze,default", signature="serve")
    regions = regions_of(optimized(open_sizes))
    assert regions == regions_of(optimized(open_sizes, shapes={"tokens": (3, 10, 64)}))
    # For fixed sizes Keras writes other products, so only the fused ops can be compared.
    fused_when_fixed = Counter(itertools.chain(*regions_of(optimized(fixed))))
    assert fused_when_fixed["Mean"] == 8
    assert fused_when_fixed <= Counter(itertools.chain(*regions))
    session = hr.Session(open_sizes, "freeze,default")
    [output] = open_sizes.signatures["serve"].outputs.values()
    for shape in [(1, 1, 64), (2, 7, 64), (5, 33, 64)]:
        x = np.random.default_rng(1).normal(size=shape).astype(np.float32)
        got = session.run(output, {open_sizes.signatures["serve"].inputs["tokens"]: x})
        np.testing.assert_allclose(got, model(x), atol=2e-5)
