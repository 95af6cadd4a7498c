"""Writes the SavedModels in saved_models/ with TensorFlow. Their values are simple enough for the
tests to state. Run it through `make fixtures`.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

HERE = Path(__file__).resolve().parent / "saved_models"
v1 = tf.compat.v1


def signature(inputs, outputs):
    return v1.saved_model.predict_signature_def(inputs, outputs)


def save_checkpoint_forms():
    """Two shards, partitioned variables, strings, and keys that are not the variables' names."""
    with tf.Graph().as_default():
        table = np.arange(140 * 3, dtype=np.float32).reshape(140, 3)
        rows, columns = (
            v1.get_variable(
                name,
                table.shape,
                initializer=lambda shape, dtype, partition_info: tf.slice(
                    table, partition_info.var_offset, shape
                ),
                partitioner=v1.fixed_size_partitioner(2, axis),
                use_resource=axis == 0,
            )
            for axis, name in enumerate(["rows", "columns"])
        )
        with tf.device("/cpu:1"):
            words = v1.Variable([b"", b"two", b"\xff" * 200], name="words", use_resource=False)
            flags = v1.Variable([True, False], name="flags")
        first = v1.Variable(np.int64(1), name="first", use_resource=False)
        second = v1.Variable(np.int64(2), name="second", use_resource=False)
        variables = {"rows": rows, "columns": columns, "words": words, "flags": flags}
        outputs = {
            name: tf.convert_to_tensor(variable)
            for name, variable in {**variables, "first": first, "second": second}.items()
        }
        saver = v1.train.Saver({**variables, "second": first, "first": second}, sharded=True)
        with v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(v1.global_variables_initializer())
            builder = v1.saved_model.Builder(str(HERE / "checkpoint_forms"))
            infos = {name: v1.saved_model.build_tensor_info(x) for name, x in outputs.items()}
            signatures = {"all": v1.saved_model.build_signature_def({}, infos, "read")}
            builder.add_meta_graph_and_variables(session, ["only"], signatures, saver=saver)
            builder.save()


def save_hub_module():
    """As TensorFlow 1's Hub wrote them: no saver, and a checkpoint by the variables' names."""
    folder = HERE / "hub_module"
    with tf.Graph().as_default() as graph, v1.Session() as session:
        table = np.arange(10, dtype=np.float32).reshape(5, 2)
        rows = v1.get_variable(
            "rows",
            table.shape,
            initializer=lambda shape, dtype, partition_info: tf.slice(
                table, partition_info.var_offset, shape
            ),
            partitioner=v1.fixed_size_partitioner(3),
        )
        scale = v1.Variable(2.0, name="scale", use_resource=False)
        shift = v1.Variable(100.0, name="layer/shift", use_resource=True)
        outputs = {
            "y": v1.saved_model.build_tensor_info(tf.convert_to_tensor(rows) * scale + shift)
        }
        model = saved_model_pb2.SavedModel()
        for tags in (["train"], []):
            meta_graph = model.meta_graphs.add(graph_def=graph.as_graph_def())
            meta_graph.meta_info_def.tags.extend(tags)
            meta_graph.signature_def["default"].CopyFrom(
                v1.saved_model.build_signature_def({}, outputs)
            )
        session.run(v1.global_variables_initializer())
        prefix = str(folder / "variables" / "variables")
        (folder / "variables").mkdir(parents=True)
        v1.train.Saver().save(session, prefix, write_meta_graph=False, write_state=False)
    (folder / "saved_model.pb").write_bytes(model.SerializeToString(deterministic=True))


def save_init_op(vocabulary):
    """Text, with two meta graphs, an asset, and an init op that also fills a table."""
    with tf.Graph().as_default(), v1.Session() as session:
        asset = tf.constant(str(vocabulary), name="asset")
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, asset)
        weight = v1.Variable(3.0, name="weight", use_resource=False)

        def local(value, name):
            collections = [v1.GraphKeys.LOCAL_VARIABLES]
            return v1.Variable(value, name=name, collections=collections, use_resource=False)

        local(asset, "path")
        doubled = local(weight.value() * 2, "doubled")
        pairs = tf.lookup.KeyValueTensorInitializer(["a"], [7])
        word = v1.placeholder(tf.string, [], "word")
        table = v1.lookup.StaticHashTable(pairs, -1)
        local(table.size(), "table_size")
        x = v1.placeholder(tf.float32, [None], "x")
        signatures = {
            "scale": signature({"values": x}, {"scaled": x * doubled + weight}),
            "look_up": signature({"word": word}, {"id": table.lookup(word)}),
        }
        init = tf.group(v1.local_variables_initializer(), v1.tables_initializer())
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        session.run(weight.initializer)
        builder = v1.saved_model.Builder(str(HERE / "init_op"))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, main_op=init)
        with tf.Graph().as_default():
            tf.constant(5, name="five")
            builder.add_meta_graph(["train", "gpu"])
        builder.save(as_text=True)


class Counter(tf.Module):
    def __init__(self, vocabulary):
        self.weights = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="weights")
        self.count = tf.Variable(10, name="count")
        self.vocabulary = tf.saved_model.Asset(str(vocabulary))
        self.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def serve(self, x):
        return {"y": x @ self.weights, "calls": self.count.assign_add(1)}

    @tf.function(input_signature=[])
    def path(self):
        return {"path": tf.identity(self.vocabulary.asset_path)}


def save_functions(vocabulary):
    model = Counter(vocabulary)
    signatures = {"serving_default": model.serve, "path": model.path}
    tf.saved_model.save(model, str(HERE / "functions"), signatures)
    (HERE / "functions" / "fingerprint.pb").unlink()


class Twins(tf.Module):
    def __init__(self):
        self.count = keras.Variable(5.0, name="count")

    @tf.function(input_signature=[])
    def step(self):
        self.count.assign_add(1.0)
        return {"value": tf.identity(self.count)}


def save_twins():
    """A variable of Keras 3, for which the saver and the signature have different nodes."""
    model = Twins()
    tf.saved_model.save(model, str(HERE / "twins"), model.step)
    (HERE / "twins" / "fingerprint.pb").unlink()


def main():
    shutil.rmtree(HERE, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        vocabulary = Path("vocabulary.txt")  # relative, since the graphs keep the path
        vocabulary.write_text("a\nb\n")
        save_functions(vocabulary)
        save_checkpoint_forms()
        save_hub_module()
        save_twins()
        save_init_op(vocabulary)


if __name__ == "__main__":
    main()
