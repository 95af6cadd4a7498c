"""Sparse, ragged and sequence features, and serialized tensors."""

import numpy as np
import tensorflow as tf
from recording import COMPLEXES, FLOATS, INTS, SMALL_INTS, UNSIGNED, case, random
from variadic_recording import variadic_case

NONE = np.array([], object)
SCALAR, PAIR = tf.TensorShape([]), tf.TensorShape([2])
# Of each length that a varint can have.
LONG = [0, 127, 128, 2**14, 2**21 - 1, 2**28 - 1, 2**28, 2**40, -1, 5, 300]


def feature(values):
    if values is None:
        return {}
    kinds = {bytes: "bytes_list", float: "float_list", int: "int64_list"}
    return {kinds[type(values[0]) if values else int]: {"value": values}}


def record_of(lists=None, **features):
    message = tf.train.SequenceExample(
        context={"feature": {key: feature(values) for key, values in features.items()}},
        feature_lists={
            "feature_list": {
                key: {"feature": [feature(values) for values in steps]}
                for key, steps in (lists or {}).items()
            }
        },
    )
    return message.SerializeToString(deterministic=True)


def strings(*items):
    return np.array(items, object)


def record_examples():
    records = strings(
        record_of(i=LONG, f=[0.5], s=[b"a", b""], d=[1]), b"", record_of(i=[], f=None)
    )
    attrs = {"sparse_types": [tf.int64, tf.string], "dense_shapes": [SCALAR]}
    default = (np.int64(7),)

    def parse(serialized, splits_dtype=tf.int64, fails=False):
        variadic_case(
            "ParseExampleV2",
            *(serialized, NONE, [b"i", b"s"], [b"d"], [b"f"], default),
            num_sparse=2,
            ragged_value_types=[tf.float32],
            ragged_split_types=[splits_dtype],
            fails=fails,
            **attrs,
        )

    parse(records)
    parse(records[::-1], tf.int32)
    parse(NONE)
    for bad in (record_of(i=[0.5]), record_of(f=[]), records[0][:20]):
        parse(strings(bad), fails=True)
    variadic_case("ParseExample", records, NONE, (b"i", b"s"), (b"d",), default, **attrs)
    for one in records:
        keys = {"num_sparse": 2, "sparse_keys": ["i", "s"], "dense_keys": ["d"]}
        variadic_case("ParseSingleExample", one, default, **keys, **attrs)


def record_sequences():
    full = {"v": [[1, 2], None, [3]], "p": [[0.5, 1.5]], "r": [[b"a"], [b"b", b"c"]]}
    records = strings(
        record_of(full, c=[4, 5], d=[1], w=[b"x"]), record_of({"p": [[1.0, 2.0]] * 2})
    )
    default = (np.int64(7),)
    attrs = {
        "context_sparse_types": [tf.int64],
        "context_dense_shapes": [SCALAR],
        "feature_list_sparse_types": [tf.int64],
        "feature_list_dense_types": [tf.float32],
        "feature_list_dense_shapes": [PAIR],
    }
    counts = {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}

    def parse(serialized, may_be_missing=False, fails=False):
        keys = [[key] for key in (b"c", b"d", b"w", b"v", b"p", b"r")]
        variadic_case(
            "ParseSequenceExampleV2",
            *(serialized, NONE, *keys, [may_be_missing], default),
            context_ragged_value_types=[tf.string],
            context_ragged_split_types=[tf.int64],
            feature_list_ragged_value_types=[tf.string],
            feature_list_ragged_split_types=[tf.int32],
            fails=fails,
            **counts,
            **attrs,
        )

    parse(records)
    parse(NONE)
    parse(strings(b"", records[1]), may_be_missing=True)
    parse(strings(record_of({"p": []})))
    for lists in ({}, {"p": [[1.0]]}, {"p": [[1.0] * 4]}, {"p": [[1, 2]]}, {**full, "r": [[1]]}):
        parse(strings(record_of(lists)), fails=True)
    variadic_case(
        "ParseSequenceExample",
        *(strings(records[0], b""), [b"one", b"two"], default),
        feature_list_dense_missing_assumed_empty=["p"],
        context_sparse_keys=["c"],
        context_dense_keys=["d"],
        feature_list_sparse_keys=["v"],
        feature_list_dense_keys=["p"],
        Ncontext_dense=1,
        **counts,
        **attrs,
    )
    for one, missing in ((records[0], NONE), (b"", [b"p"]), (b"", NONE)):
        inputs = one, missing, (b"c",), (b"d",), (b"v",), (b"p",), default, b"name"
        variadic_case(
            "ParseSingleSequenceExample", *inputs, fails=not (one or len(missing)), **attrs
        )


def record_tensors():
    def parse(message, dtype, fails=False):
        variadic_case("ParseTensor", message, out_type=dtype, fails=fails)

    arrays = [random(2, dtype) for dtype in (*FLOATS, *COMPLEXES, *INTS, *SMALL_INTS, *UNSIGNED)]
    for array in (*arrays, np.array([True, False]), strings(b"a", b"")):
        case("SerializeTensor", array)
        dtype = tf.as_dtype(array.dtype)
        parse(tf.io.serialize_tensor(array).numpy(), dtype)
        # A single value is listed, and stands for all.
        parse(tf.make_tensor_proto(array[:1], shape=[2, 2]).SerializeToString(), dtype)
    for array in (np.float32(1), random((0, 200)), NONE):
        case("SerializeTensor", array)
        parse(tf.io.serialize_tensor(array).numpy(), tf.as_dtype(array.dtype))
    whole = tf.io.serialize_tensor([1, 2]).numpy()
    parse(whole[:8], tf.int32)
    for bad in (whole[:-1], whole[:9] + b"\x04\0\0\0\0", b"", b"text", strings(whole)):
        parse(bad, tf.int32, fails=True)
    parse(whole, tf.float32, fails=True)


def record():
    record_examples()
    record_sequences()
    record_tensors()
