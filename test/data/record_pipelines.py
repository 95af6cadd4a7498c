"""Writes `pipelines/`: input files, each case's serialized form, and TensorFlow's results.

Run it through `make fixtures`.
"""

import gzip
import json
import os
import zlib
from pathlib import Path
from types import SimpleNamespace

import tensorflow as tf

import pipeline_cases
import random_pipelines
from pipeline_cases import FOLDER, epochs

Dataset = tf.data.Dataset
TENSORFLOW = SimpleNamespace(
    AUTOTUNE=tf.data.AUTOTUNE,
    CsvDataset=tf.data.experimental.CsvDataset,
    Dataset=Dataset,
    FixedLenFeature=tf.io.FixedLenFeature,
    FixedLenSequenceFeature=tf.io.FixedLenSequenceFeature,
    FixedLengthRecordDataset=tf.data.FixedLengthRecordDataset,
    TFRecordDataset=tf.data.TFRecordDataset,
    TextLineDataset=tf.data.TextLineDataset,
    cond=tf.cond,
    decode_csv=tf.io.decode_csv,
    decode_raw=tf.io.decode_raw,
    gather=tf.gather,
    parse_example=tf.io.parse_example,
    parse_single_example=tf.io.parse_single_example,
    range=tf.range,
    string=tf.string,
    string_to_number=tf.strings.to_number,
)


def python_if(x):
    """AutoGraph makes a cond of this."""
    if x % 3 == 0:
        return x * 10
    return -x


def checked(x):
    with tf.control_dependencies([tf.debugging.Assert(x != 2, [x])]):
        return x + 1


def with_fusions(dataset):
    options = tf.data.Options()
    options.experimental_optimization.map_fusion = True
    options.experimental_optimization.map_and_filter_fusion = True
    options.deterministic = True
    return dataset.with_options(options)


def all_cases():
    """With those that only TensorFlow's builder can write."""
    return pipeline_cases.cases(TENSORFLOW) | {
        "python_if": lambda: Dataset.range(5).map(python_if),
        "assert": lambda: Dataset.range(4).map(checked),
        "options": lambda: with_fusions(Dataset.range(9).map(python_if).filter(lambda x: x >= 0)),
        "indexing": lambda: Dataset.from_tensor_slices(pipeline_cases.TABLE).map(
            lambda row: (row[:2], row[-1])
        ),
    }


def example(**lists):
    def feature(values):
        if isinstance(values[0], bytes):
            return {"bytes_list": {"value": values}}
        return {"float_list" if isinstance(values[0], float) else "int64_list": {"value": values}}

    features = {"feature": {key: feature(values) for key, values in lists.items()}}
    return tf.train.Example(features=features).SerializeToString(deterministic=True)


def write_records(name, records):
    with tf.io.TFRecordWriter(name) as writer:
        for record in records:
            writer.write(record)
    return Path(name).read_bytes()


def write_inputs():
    examples = [
        example(label=[1], point=[1.0, 2.0], name=[b"first"], tokens=[5, 6, 7]),
        example(label=[-(2**40)], unused=[0.5]),
        example(label=[3], name=[b""], tokens=[8]),
        example(point=[3.0, 4.0]),
        example(label=[5], point=[1.0, 2.0, 3.0, 4.0], tokens=[9, 10]),
        example(label=[6], name=[b"sixth"]),
        example(label=[7], point=[5.0, 6.0]),
    ]
    write_records("examples.tfrecord", examples)
    words = write_records("words.tfrecord", [b"one", b"", b"three", b"\x7f\x00four"])
    lines = b"first\r\n\nthird, with \xc3\xa9\nno final newline"
    files = {
        "words.tfrecord.gz": gzip.compress(words, mtime=0),
        "words.tfrecord.z": zlib.compress(words),
        "corrupt.tfrecord": words.replace(b"three", b"thre3"),
        "cut_off.tfrecord": words[:-6],
        "lines.txt": lines,
        "lines.txt.gz": gzip.compress(lines, mtime=0),
        "empty.txt": b"",
        "fixed.bin": b"hdr" + bytes(range(12)) + b"ft",
        "people.csv": b'name,age,height\r\n"Lee, Ann",31,1.7\r\n"two\nlines",,1.8\r\n"""Bo""",5,',
        "faults.tsv": b"1\t2\n?\t3\n4\t?\nx\t5\n6\n7\t8\t9\n10\t11\n",
    }
    for name, content in files.items():
        Path(name).write_bytes(content)


def tensorflow_outcomes(dataset):
    """Without the one default rewrite that loses more elements to an error."""
    options = tf.data.Options()
    options.experimental_optimization.map_and_batch_fusion = False
    return epochs(dataset.with_options(options).as_numpy_iterator, tf.errors.OpError)


def main():
    FOLDER.mkdir(exist_ok=True)
    os.chdir(FOLDER)
    write_inputs()
    lines = []
    for name, make in all_cases().items():
        dataset = make()
        graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
        graph.ClearField("debug_info")  # which holds this machine's paths
        Path(f"{name}.pb").write_bytes(graph.SerializeToString(deterministic=True))
        lines.append(f"{json.dumps(name)}: {json.dumps(tensorflow_outcomes(dataset))}")
    Path("recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    rows = (
        json.dumps(random_pipelines.tensorflow_epochs(x)) for x in random_pipelines.RECORDED_SEEDS
    )
    random_pipelines.RECORDING.write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
