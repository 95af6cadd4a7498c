"""Writes the graphs in this folder with TensorFlow, and recorded.json with what it makes of them.

Run it through `make fixtures`.
"""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

HERE = Path(__file__).parent
Dataset = tf.data.Dataset
v1 = tf.compat.v1


def two_filters(fusion):
    options = tf.data.Options()
    options.experimental_optimization.filter_fusion = fusion
    return Dataset.range(8).filter(lambda x: x > 1).with_options(options).filter(lambda x: x < 5)


def datasets():
    limit = tf.constant(7, tf.int64)
    rows = {"b": np.float32([[1, 2], [3, 4], [5, 6]]), "a": [b"x", b"", b"zz"]}
    return {
        "guarded_filters": Dataset.range(4).filter(lambda x: x > 0).filter(lambda x: 6 // x > 2),
        "captures": Dataset.range(12)
        .filter(lambda x: x % 2 == 0)
        .filter(lambda x: x < limit)
        .map(lambda x: (x + limit, tf.cast(x, tf.float32) / 2)),
        "short_last_batch": Dataset.range(5).map(lambda x: x * x).batch(2),
        "dict_slices": Dataset.from_tensor_slices(rows).repeat(2).batch(4, drop_remainder=True),
        "endless": Dataset.from_tensors(5).repeat().filter(lambda x: x - 5 >= 0).take(3),
        "fusion_off": two_filters(False),
        "fusion_on": two_filters(True),
    }


def components_text(element):
    def plain(array):
        values = np.asarray(array).flatten().tolist()
        return [value.decode() if isinstance(value, bytes) else value for value in values]

    return [{"shape": list(np.shape(c)), "values": plain(c)} for c in tf.nest.flatten(element)]


def write_iterators():
    with tf.Graph().as_default() as graph:
        pipeline = Dataset.range(10).filter(lambda x: x > 2)
        pipeline = pipeline.filter(lambda x: tf.equal(x % 3, 0))
        tf.identity(v1.data.make_one_shot_iterator(pipeline).get_next(), name="one_shot")
        rows = v1.placeholder(tf.float32, [None, 2], name="rows")
        iterator = v1.data.make_initializable_iterator(Dataset.from_tensor_slices(rows))
        tf.group(iterator.initializer, name="restart")
        tf.identity(iterator.get_next(), name="row")
    (HERE / "iterators.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_variables():
    with tf.Graph().as_default() as graph:
        for name, use_resource in [("ref", False), ("resource", True)]:
            variable = v1.Variable([1.0, 2.0], name=name, use_resource=use_resource)
            tf.identity(variable.assign_add([1.0, 1.0]) * 2, name=f"{name}_step")
        v1.global_variables_initializer()
    (HERE / "variables.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_with_results(name, graph, outputs):
    """Each output is named `got_N`, beside a constant `wanted_N` with TensorFlow's value."""
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with graph.as_default(), v1.Session(config=config) as session:
        for index, (output, value) in enumerate(zip(outputs, session.run(outputs), strict=True)):
            tf.identity(output, name=f"got_{index}")
            tf.constant(value, name=f"wanted_{index}")
    (HERE / f"{name}.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_batch_norms():
    random = np.random.default_rng(1)
    outputs = []
    with tf.Graph().as_default() as graph:
        for version, layout, shape, dtype in [
            ("", "NHWC", (2, 2, 3, 19), "float32"),
            ("", "NCHW", (2, 3, 2, 2), "float32"),
            ("V2", "NHWC", (2, 1, 2, 3), "float16"),
            ("V3", "NHWC", (1, 1, 1, 3), "float32"),
            ("V3", "NHWC", (0, 1, 2, 3), "float32"),
            ("V3", "NCHW", (4, 3, 1, 1), "float32"),
            ("V3", "NDHWC", (2, 1, 2, 2, 3), "float32"),
            ("V3", "NCDHW", (2, 3, 2, 1, 2), "float32"),
        ]:
            values = tf.constant(random.normal(3, 2, shape).astype(dtype))
            x = v1.placeholder_with_default(values, shape)
            size = (4, shape[layout.index("C")])
            scale, offset, mean, variance = map(
                tf.constant, np.float32(random.uniform(0.5, 2, size))
            )
            for is_training, factor in [(False, 1.0), (True, 1.0), (True, 0.25)]:
                replaces = is_training and factor == 1
                results = getattr(tf.raw_ops, f"FusedBatchNorm{version}")(
                    x=x,
                    scale=scale,
                    offset=offset,
                    mean=np.float32([]) if replaces else mean,
                    variance=np.float32([]) if replaces else variance,
                    epsilon=0.01,
                    exponential_avg_factor=factor,
                    data_format=layout,
                    is_training=is_training,
                )
                # Otherwise TensorFlow leaves the reserve spaces uninitialized.
                outputs += results if is_training and values.shape[0] > 0 else results[:3]
    write_with_results("batch_norms", graph, outputs)


def write_calls():
    with tf.Graph().as_default() as graph:
        total = v1.Variable(0.0, use_resource=True)

        @tf.function
        def halves(x):
            return x * 0.5, tf.reduce_sum(x)

        @tf.function
        def accumulate(x):
            half, whole = halves(x)
            total.assign_add(whole)
            return half + total

        x = v1.placeholder_with_default([1.0, 2.0], [None])
        with tf.control_dependencies([total.assign(10.0)]):
            y = accumulate(accumulate(x))
        with tf.control_dependencies([y]):
            outputs = [y, total.read_value()]
    write_with_results("calls", graph, outputs)


def main():
    recorded = {}
    for name, dataset in datasets().items():
        (HERE / f"{name}.pb").write_bytes(dataset._as_serialized_graph().numpy())
        recorded[name] = [components_text(element) for element in dataset.as_numpy_iterator()]
    (HERE / "recorded.json").write_text(json.dumps(recorded) + "\n")
    write_iterators()
    write_variables()
    write_batch_norms()
    write_calls()


if __name__ == "__main__":
    main()
